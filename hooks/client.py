"""The registered hook. It runs on every tool call, so it imports only what Python has built in.

It is run as a script with `python -I -S`, and hands the event to the worker. client.c does the
same more quickly, and runs this script when no worker answers.
"""

import _socket
import posix
import sys
import time

PROTOCOL = b"compass/1"
PAYLOAD_LIMIT = 16 << 20
SILENCE_LIMIT = 30  # seconds; a working worker sends a space every second
END = b"\0"
SOCKET_PATH_LIMIT = 100


def run_folder(environ: dict[bytes, bytes]) -> bytes:
    root = environ.get(b"ONLOOKER_DIR") or b"~/.onlooker"
    if root.startswith(b"~/"):
        root = environ.get(b"HOME", b"") + root[1:]
    return root + b"/compass/run"


def socket_name() -> bytes:
    # Installing replaces this file, so new code never talks to an old worker.
    status = posix.stat(__file__)
    return b"%x-%x.v1" % (status.st_ino, status.st_mtime_ns)


def encode(
    purpose: bytes,
    environ: dict[bytes, bytes],
    payload: bytes,
    agent: str | None = None,
    started: float | None = None,
) -> bytes:
    variables = b"".join([b"%s=%s\0" % variable for variable in environ.items()])
    sizes = len(variables), len(payload)
    numbers = b"%.6f %d %d %d" % (started or time.time(), posix.getppid(), *sizes)
    name = (agent or "").encode(errors="replace")
    return b"%s %s %s %s\n%s%s" % (PROTOCOL, purpose, numbers, name, variables, payload)


def exchange(folder: bytes, name: bytes, request: bytes) -> bytes:
    """The worker's reply. OSError if there is no worker, or it ends before it answers."""
    status = posix.stat(folder)
    if status.st_uid != posix.geteuid() or status.st_mode & 0o077:
        raise PermissionError("others could listen in the worker's folder")
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        connection.settimeout(SILENCE_LIMIT)
        if len(folder + name) < SOCKET_PATH_LIMIT:
            connection.connect(folder + b"/" + name)
        else:
            posix.chdir(folder)
            connection.connect(name)
        return converse(connection, request)
    finally:
        connection.close()


def converse(connection: _socket.socket, request: bytes) -> bytes:
    """ConnectionResetError if the other end leaves before it answers."""
    connection.settimeout(SILENCE_LIMIT)
    try:
        connection.sendall(request)
    except BrokenPipeError:
        raise ConnectionResetError("the worker ended") from None
    reply = b""
    while not reply.endswith(END):
        received = connection.recv(65536)
        if not received:
            raise ConnectionResetError("the worker ended")
        reply = (reply + received).lstrip()
    return reply[:-1]


def notice_for(agent: str | None, message: str) -> dict[str, str]:
    """A reply that only tells the user something, for when no adapter can be loaded."""
    if agent == "copilot":
        return {"type": "progress", "message": message}
    return {"systemMessage": message}


def main(*arguments: str) -> None:
    """The arguments are `[--failed=ERRNO,STARTED] [AGENT [FOLDER...]]`.

    The first is from client.c, whose call got no reply. Without an agent it is Claude Code.
    """
    words, failed, started = list(arguments), 0, None
    if words and words[0].startswith("--failed="):
        number, _, when = words.pop(0).removeprefix("--failed=").partition(",")
        failed, started = int(number), float(when)
    agent, package_folders = (words[0] if words else None), words[1:]
    request = encode(b"event", posix.environ, sys.stdin.buffer.read(), agent, started)
    folder, name = run_folder(posix.environ), socket_name()
    try:
        if failed:
            raise OSError(failed, posix.strerror(failed))
        reply = exchange(folder, name, request)
    except OSError as error:
        try:
            if "compass" not in sys.modules:
                import site

                site.addsitedir(__file__.rsplit("/", 3)[0])  # this copy of Compass comes first
                site.main()
                for packages in package_folders:
                    site.addsitedir(packages)
            from compass.hooks.worker.launcher import answer_without_worker

            reply = answer_without_worker(folder, name, request, error)
        except Exception as failure:
            import json

            message = f"Compass is not checking writes: {failure}. Reinstall it, or uninstall it."
            reply = json.dumps(notice_for(agent, message)).encode()
    sys.stdout.buffer.write(reply)
    sys.stdout.flush()
    posix._exit(0)  # an orderly shutdown would take a tenth of the whole call


if __name__ == "__main__":
    main(*sys.argv[1:])

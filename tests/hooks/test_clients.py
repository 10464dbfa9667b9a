"""One contract for both clients, against a worker that speaks only the documented protocol."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

import pytest

from tests.support.sandbox import PATIENCE

HOOKS = Path(__file__).parents[2] / "hooks"
STARTING_ENV = {name: os.environ[name] for name in ("PATH", "CI") if name in os.environ}
COMPILER = shutil.which("cc")
STRICT = ["-Wall", "-Wextra", "-Werror", "-g", "-DSILENCE_LIMIT=2"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
# In place of the real launcher, it reports what the client's slow path was given.
LAUNCHER = """
import json
def answer_without_worker(folder, name, request, error):
    line, _, rest = request.partition(b"\\n")
    words = line.decode().split(" ")
    payload = rest[int(words[4]):].decode("latin-1")
    return json.dumps({"error": type(error).__name__, "words": words, "payload": payload}).encode()
"""


@pytest.fixture(scope="session")
def sanitized(tmp_path_factory):
    if not COMPILER:
        assert "CI" not in STARTING_ENV, "CI must test the compiled client"
        pytest.skip("there is no C compiler")
    program = tmp_path_factory.mktemp("client") / "compass-client"
    command = [COMPILER, *STRICT, *SANITIZERS, "-o", program, HOOKS / "client.c"]
    subprocess.run(command, env={"PATH": STARTING_ENV["PATH"]}, check=True)
    return program


class Client:
    def __init__(self, sandbox, program):
        self._sandbox = sandbox
        package = sandbox.root / "installed/compass"
        (package / "hooks/worker").mkdir(parents=True)
        (package / "__init__.py").touch()
        (package / "hooks/worker/launcher.py").write_text(LAUNCHER)
        self.script = package / "hooks/client.py"
        source = (HOOKS / "client.py").read_text()
        self.script.write_text(source.replace("SILENCE_LIMIT = 30", "SILENCE_LIMIT = 2"))
        self._command = [*program, sys.executable, "-I", "-S", self.script]
        self.listener = socket.socket(socket.AF_UNIX)

    def listen(self, folder=None):
        folder = folder or self._sandbox.storage / "run"
        folder.mkdir(parents=True, mode=0o700)
        status = self.script.stat()
        with chdir(folder):
            self.listener.bind(f"{status.st_ino:x}-{status.st_mtime_ns:x}.v1")
        self.listener.listen()
        self.listener.settimeout(PATIENCE)
        return folder

    def start(self, payload=b"{}", arguments=(), env=()):
        source = self._sandbox.root / "payload"
        source.write_bytes(payload)
        with source.open("rb") as stdin:
            self._process = self._sandbox.spawn(
                [*self._command, *arguments],
                env=self._sandbox.env | dict(env),
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )

    def hear(self):
        """The connection, the first line's words, the variables and the payload."""
        connection, _ = self.listener.accept()
        with connection.makefile("rb") as stream:
            words = stream.readline().decode().removesuffix("\n").split(" ")
            variables = stream.read(int(words[4])).split(b"\0")
            return connection, words, variables, stream.read(int(words[5]))

    def answer(self, reply=b"{}"):
        connection, *heard = self.hear()
        with connection:
            connection.sendall(reply + b"\0")
        assert self.output() == reply
        return heard

    def output(self):
        output, errors = self._process.communicate(timeout=PATIENCE)
        assert (self._process.returncode, errors) == (0, b"")
        return output

    def slow_path(self):
        return json.loads(self.output())


@pytest.fixture(params=["python", "compiled"])
def client(request, sandbox):
    program = [request.getfixturevalue("sanitized")] if request.param == "compiled" else []
    client = Client(sandbox, program)
    with client.listener:
        yield client


@pytest.mark.parametrize("agent", ["", "codex"])
def test_the_request_is_as_documented(client, agent):
    client.listen()
    began = time.time()
    client.start(b"\0\xff\n{}", [agent, "/a/folder"] if agent else [], {"ODD": "a=b\né \udcff"})
    words, variables, payload = client.answer()
    assert words[:2] == ["compass/1", "event"] and words[6] == agent
    assert began - 1 < float(words[2]) < time.time() + 1 and int(words[3]) == os.getpid()
    assert b"ODD=a=b\n\xc3\xa9 \xff" in variables and variables[-1] == b""
    assert payload == b"\0\xff\n{}"


@pytest.mark.parametrize("size", [0, 70_000, (16 << 20) - 1, 16 << 20, (32 << 20) + 1])
def test_a_payload_of_any_size_arrives_whole(client, size):
    sent = (bytes(range(251)) * (size // 251 + 1))[:size]
    client.listen()
    client.start(sent)
    assert client.answer()[2] == sent


@pytest.mark.parametrize("size", [0, 300_000])
def test_a_reply_is_printed_whole_without_the_signs_of_life(client, size):
    client.listen()
    client.start()
    reply = b"x " * size
    with client.hear()[0] as connection:
        for part in (b" ", b"  " + reply[:1], reply[1:], b"\0"):
            connection.sendall(part)
            time.sleep(0.02)
    assert client.output() == reply


def test_more_variables_or_a_longer_name_than_any_buffer_holds(client):
    client.listen()
    large = {f"LARGE_{n}": "x" * 100_000 for n in range(11 if sys.platform == "linux" else 2)}
    client.start(env=large)
    assert sum(each.startswith(b"LARGE_") for each in client.answer()[1]) == len(large)
    client.start(arguments=["a" * 600])
    assert client.answer()[0][6] == "a" * 600


@pytest.mark.parametrize("place", ["elsewhere", "/".join(["deep" * 40] * 3)])
def test_the_socket_is_found_wherever_the_storage_is(sandbox, client, place):
    client.listen(sandbox.home / place / "compass/run")
    client.start(env={"ONLOOKER_DIR": str(sandbox.home / place)})
    client.answer()


@pytest.mark.parametrize("home", ["home", "x/" * 3000])
def test_with_no_worker_the_slow_path_gets_the_whole_call(sandbox, client, home):
    client.start(b"p" * 200_000, ["gemini"], {"HOME": f"{sandbox.root}/{home}"})
    given = client.slow_path()
    assert given["error"] in ("FileNotFoundError", "OSError")
    assert given["payload"] == "p" * 200_000
    assert (given["words"][3], given["words"][6]) == (str(os.getpid()), "gemini")


@pytest.mark.parametrize("fault", ["open to the group", "open to all", "another user's"])
def test_nothing_is_sent_where_others_could_listen(client, fault):
    folder = client.listen()
    if fault != "another user's":
        folder.chmod(0o770 if "group" in fault else 0o707)
    elif os.geteuid() == 0:
        os.chown(folder, 12345, -1)
    else:
        pytest.skip("only root can give a folder away")
    client.start()
    assert client.slow_path()["error"] == "PermissionError"
    client.listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        client.listener.accept()


@pytest.mark.parametrize("sent", [b"", b'  {"half a'])
def test_a_call_that_the_worker_drops_is_not_sent_again(client, sent):
    client.listen()
    client.start(b"the call")
    connection, words, _, _ = client.hear()
    with connection:
        connection.sendall(sent)
    given = client.slow_path()
    assert (given["error"], given["payload"]) == ("ConnectionResetError", "the call")
    assert given["words"][2] == words[2], "its deadline still counts from its start"


def test_a_worker_that_ends_before_it_has_read_the_call(client):
    client.listen()
    client.start(b"p" * 4_000_000)
    client.listener.accept()[0].close()
    assert client.slow_path()["error"] == "ConnectionResetError"


def test_a_silent_worker_is_given_up(client):
    client.listen()
    client.start()
    with client.hear()[0]:
        assert client.slow_path()["error"] == "TimeoutError"

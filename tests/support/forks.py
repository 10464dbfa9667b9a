"""Compass's processes, forked from one that has imported it.

Importing Compass costs far more than most tests do. A fork runs the real entry point, in a
process of its own, with the sandbox's environment, folder and files.
"""

import atexit
import gc
import importlib
import json
import os
import posix
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
# A fork can't honour these, because Python reads them as it starts.
_READ_AT_START = ("LANG", "LC_", "PYTHON")
_MODEL_SDKS = {"ANTHROPIC_API_KEY": "anthropic", "OPENAI_API_KEY": "openai"}


class ForkServer:
    """Started by the first request, with `env`."""

    def __init__(self, env, measure_coverage=False):
        self._env = env
        self._options = ["--coverage"] * measure_coverage
        self._process = self._requests = None

    def can_run(self, env):
        names = [name for name in self._env | env if name.startswith(_READ_AT_START)]
        return all(env.get(name) == self._env.get(name) for name in names)

    def run_command(self, command, *, input, env, cwd, timeout):
        """Like `subprocess.run` of the `compass` script, capturing text."""
        return self._run("command", command, input, env, cwd, timeout)

    def start_worker(self, *, env, cwd, timeout):
        """Do what the hook's launcher does when it finds no worker. Returns those started."""
        done = self._run("worker", ["launcher"], "", env, cwd, timeout)
        assert done.returncode == 0, done.stderr
        return _processes(done.stdout)

    def close(self):
        if self._process:
            self._requests.close()
            self._process.wait()

    def _run(self, job, command, input, env, cwd, timeout):
        if not self._process:
            self._start()
        request = {"job": job, "argv": command, "env": env, "cwd": str(cwd)}
        with ExitStack() as stack:
            files = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(4)]
            for file, text in zip(files, [input, "", "", json.dumps(request)], strict=True):
                file.write(text)
                file.seek(0)
            ours, theirs = map(stack.enter_context, socket.socketpair())
            socket.send_fds(self._requests, [b"."], [file.fileno() for file in (*files, theirs)])
            theirs.close()
            ours.settimeout(timeout)
            news = stack.enter_context(ours.makefile())
            pid = news.readline()
            assert pid, "the fork server has ended: can Compass be imported?"
            started = _processes(pid)
            try:
                status = int(news.readline())
            except TimeoutError:
                for process in started:
                    process.kill()
                raise subprocess.TimeoutExpired(command, timeout) from None
            for file in files:
                file.seek(0)
            return subprocess.CompletedProcess(command, status, files[1].read(), files[2].read())

    def _start(self):
        self._requests, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(theirs.fileno()), *self._options],
                env=self._env,
                cwd=ROOT,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )


def _processes(ids):
    """Those that still run. Unlike a bare id, each refuses to signal a process that reuses it."""
    found = []
    for pid in ids.split():
        with suppress(psutil.NoSuchProcess):
            found.append(psutil.Process(int(pid)))
    return found


def _serve(requests):
    """Returns in each fork, with its request. The server itself ends when pytest hangs up."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, 5)[1]:
        *streams, request_file, news = descriptors
        with open(request_file) as file:
            request = json.load(file)
        _preload(request)
        if os.fork() == 0:
            requests.close()
            _fork_and_report(news)
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
                os.close(stream)
            return request
        for descriptor in (*streams, news):
            os.close(descriptor)
    posix._exit(0)


def _preload(request):
    names = ["compass.hooks.worker.server"]
    names += [sdk for key, sdk in _MODEL_SDKS.items() if key in request["env"]]
    if request["job"] == "command":
        modules = importlib.import_module("compass.cli.app").COMMAND_MODULES
        names += [
            f"compass.cli.{modules[word]}" for word in request["argv"][1:2] if word in modules
        ]
    if missing := [name for name in names if name not in sys.modules]:
        gc.disable()  # imports make no garbage worth the search
        for name in missing:
            importlib.import_module(name)
        _save_coverage()  # or every fork would save these lines again
        gc.freeze()
        gc.enable()


def _measure_coverage():
    """Commands save as they exit, and workers in `os._exit`. The forks between use `posix`'s."""
    import coverage

    measuring = coverage.Coverage()
    # With folders as its source, each save would search them for files that never ran.
    folders = measuring.get_option("run:source_dirs")
    measuring.set_option("run:source_dirs", [])
    measuring.set_option("run:include", [f"{ROOT / folder}/*" for folder in folders])
    measuring.set_option("run:disable_warnings", ["no-data-collected"])
    measuring.set_option("run:patch", ["_exit"])
    measuring.start()
    atexit.register(measuring.save)


def _save_coverage():
    if coverage := sys.modules.get("coverage"):
        coverage.Coverage.current().save()


def _fork_and_report(news):
    """Returns in the child. The parent stays to tell pytest its id, and then its exit status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if pid := os.fork():
        with suppress(OSError):
            os.write(news, b"%d\n" % pid)
            os.write(news, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        posix._exit(0)
    os.close(news)


def _become(argv, env):
    sys.argv = argv
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    time.tzset()


def _run_command():
    from compass.cli import main

    main()


def _start_worker():
    from compass.hooks import client
    from compass.hooks.worker import launcher

    popen = subprocess.Popen

    def fork_in_place_of_python(command, *, env, **options):
        subprocess.Popen = popen
        if (pid := os.fork()) == 0:
            _run_bootstrap(command[command.index("-c") + 1 :], env, options["pass_fds"])
        print(pid, flush=True)

    folder = launcher.vetted_run_folder(client.run_folder(os.environb))
    subprocess.Popen = fork_in_place_of_python
    with suppress(OSError):  # the real hook meets the same fault next
        launcher._ensure_worker(folder, client.socket_name(), frozen=False)
    posix._exit(0)


def _run_bootstrap(words, env, kept_descriptors):
    try:
        os.setsid()
        # Above all the launcher's lock, which the worker would otherwise hold for life.
        for descriptor in set(range(3, 64)) - set(kept_descriptors):
            with suppress(OSError):
                os.close(descriptor)
        _become(["-c", *words[1:]], env)
        exec(words[0], {})
    finally:
        os._exit(1)


if __name__ == "__main__":
    if "--coverage" in sys.argv:
        _measure_coverage()
    _request = _serve(socket.socket(fileno=int(sys.argv[1])))
    os.chdir(_request["cwd"])
    _become(_request["argv"], _request["env"])
    {"command": _run_command, "worker": _start_worker}[_request["job"]]()

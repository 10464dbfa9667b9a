"""The worker and `compass` commands, run in the tests' own process."""

import io
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import Future, wait
from contextlib import chdir, closing, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from unittest.mock import patch

from compass.base.state import State, own_state
from compass.cli.app import run
from compass.hooks import client
from compass.hooks.worker.worker import Worker, overdue_reply, read_request

# These take over the terminal or the process, or end it with no return.
_NEED_A_PROCESS = {"demo", "up", "hook", "statusline"}
_SECONDS_TO_FINISH = 2


class InProcessWorker:
    def __init__(self):
        self.worker = Worker()
        self._hooks = []

    def start(self, agent, payload, env):
        environ = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
        encoded = client.encode(b"event", environ, payload, agent)
        self._hooks.append(hook := InProcessHook(self.worker, encoded))
        return hook

    def close(self):
        for hook in self._hooks:
            hook.kill()
        for hook in self._hooks:
            hook.thread.join(_SECONDS_TO_FINISH)
        self.worker.close()


class InProcessHook:
    """A call on a thread, with the methods of the `Popen` that it stands for."""

    def __init__(self, worker, encoded):
        self.returncode = None
        self._request = read_request(io.BytesIO(encoded), lambda: self.returncode is None)
        delivery = replace(self._request.delivery, parent_pid=os.getpid())
        self._request = replace(self._request, delivery=delivery)
        self._reply = Future()
        self.thread = threading.Thread(target=self._serve, args=[worker], daemon=True)
        self.thread.start()

    def poll(self):
        return self.returncode

    def kill(self):
        if self.returncode is None:
            self.returncode = -signal.SIGKILL

    def communicate(self, timeout):
        give_up = time.monotonic() + timeout
        while not wait([self._reply], timeout=0.5).done:
            if time.time() > self._request.caller.deadline:
                self._end()
                return overdue_reply(self._request), b""
            if time.monotonic() > give_up:
                raise subprocess.TimeoutExpired("the hook", timeout)
        return self._reply.result(), b""

    def _serve(self, worker):
        try:
            answer = worker.answer(self._request)
        except BaseException as error:
            self._reply.set_exception(error)
            return
        self._end()
        self._reply.set_result(answer)
        worker.follow_up(self._request)

    def _end(self):
        self.returncode = self.returncode or 0


def can_run_here(command):
    """A command borrows the process's streams, folder and variables, so only one runs at a time."""
    is_main = threading.current_thread() is threading.main_thread()
    return is_main and len(command) > 1 and command[1] not in _NEED_A_PROCESS


def run_here(command, input, env, cwd):
    """Like `subprocess.run` of the `compass` script, capturing text."""
    output, errors = _stream(), _stream(errors="backslashreplace")
    status = 0
    with _as_process(env, input), chdir(cwd), redirect_stdout(output), redirect_stderr(errors):
        try:
            run(command[1:])
        except SystemExit as ending:
            status = ending.code or 0
        if isinstance(status, str):
            print(status, file=errors)
            status = 1
    return subprocess.CompletedProcess(command, status, _text_of(output), _text_of(errors))


@contextmanager
def _as_process(env, input):
    variables, stdin = dict(os.environ), sys.stdin
    with closing(State()) as state, patch.object(tempfile, "tempdir", env.get("TMPDIR")):
        token = own_state.set(state)
        _set_variables(env)
        sys.stdin = _stream(input)
        try:
            yield
        finally:
            sys.stdin = stdin
            _set_variables(variables)
            own_state.reset(token)


def _set_variables(env):
    """Without clearing them first, since the worker's threads may be starting a program."""
    os.environ.update(env)
    for name in set(os.environ) - set(env):
        del os.environ[name]


def _stream(text="", errors="surrogateescape"):
    return io.TextIOWrapper(io.BytesIO(text.encode(errors=errors)), "utf-8", errors)


def _text_of(stream):
    stream.seek(0)
    return stream.read()

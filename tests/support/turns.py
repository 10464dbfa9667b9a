"""An agent that really changes files between its hooks, and ways to compare folders."""

import json
import os
import signal
import stat
import subprocess
import sys
import time
import traceback
from contextlib import contextmanager

from compass.cli.app import run
from compass.store.versions import Objects, object_id
from tests.support.holds import has_ended, require_processes
from tests.support.sandbox import TICK_SECONDS, wait_for

_STEPS = {"execute", "executemany", "replace", "unlink", "rmdir", "mkdir", "symlink", "fchmod"}


def tree(*roots, skip=(".git",)):
    """The mode and content of everything under these folders."""
    found, waiting = {}, [entry for root in roots for entry in root.iterdir()]
    while waiting:
        path = waiting.pop()
        mode = path.lstat().st_mode
        if path.name in skip:
            continue
        if stat.S_ISDIR(mode):
            found[str(path)] = (oct(mode), None)
            waiting += path.iterdir()
        else:
            content = os.readlink(path) if stat.S_ISLNK(mode) else path.read_bytes()
            found[str(path)] = (oct(mode), content)
    return found


def let_the_clock_tick():
    """Within one tick of the kernel's clock, a file's time can't tell what came first."""
    time.sleep(TICK_SECONDS)


def latest_turn(sandbox):
    """The command also waits for the snapshot of the turn's end."""
    let_the_clock_tick()
    return sandbox.json("turns")[0]


def left_alone(sandbox, *arguments):
    """Run `compass undo`. Gives the reason for each file that it leaves."""
    report = json.loads(sandbox.compass("undo", *arguments, "--json").stdout)
    return {file["path"]: file["reason"] for file in report["left"]}


def is_stored(sandbox, content):
    return Objects(sandbox.storage / "snapshots/objects").has(object_id(content))


def wait_until_stored(sandbox, *contents):
    wait_for(lambda: all(is_stored(sandbox, content) for content in contents), "a copy")


def kill_first_worker(sandbox):
    """The sandbox took its `psutil.Process` as it started, so no other process can be hit."""
    require_processes(sandbox)
    for worker in sandbox.forked_workers:
        worker.kill()
        wait_for(lambda worker=worker: has_ended(worker))


def run_until_killed(arguments, step):
    """Run a command in a child, which is killed at the given step of putting files back.

    A step is a system call or an SQL statement. Gives whether the kill came before the end.
    """
    if child := os.fork():
        _, status = os.waitpid(child, 0)
        assert os.waitstatus_to_exitcode(status) in (0, -signal.SIGKILL)
        return os.WIFSIGNALED(status)
    left, is_counting = step, False

    def count(frame, event, called):
        nonlocal left, is_counting
        is_counting |= frame.f_code.co_name == "_keep_what_is_replaced"
        if is_counting and event == "c_call" and called.__name__ in _STEPS:
            left -= 1
            if left < 0:
                os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.setprofile(count)
        run(arguments)
    except SystemExit:
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


_SERVER = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.execute("PRAGMA journal_mode = WAL")
database.execute("PRAGMA synchronous = OFF")
database.execute("PRAGMA wal_autocheckpoint = 30")
database.execute("CREATE TABLE IF NOT EXISTS orders (item)")
for line in sys.stdin:
    database.executemany("INSERT INTO orders VALUES (randomblob(200))", [()] * int(line))
    print(flush=True)
"""


class _Server(subprocess.Popen):
    def add(self, rows):
        print(rows, file=self.stdin, flush=True)
        assert self.stdout.readline() == "\n"


@contextmanager
def live_database(path):
    """The user's own server, which keeps an SQLite file open. `add` puts rows in `orders`."""
    command = [sys.executable, "-c", _SERVER, path]
    with _Server(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        server.add(0)
        yield server


class WorkingAgent:
    """Claude Code's part in a turn. The user says Yes to whatever is held."""

    def __init__(self, sandbox):
        self.sandbox = sandbox

    def shell(self, command, **fields):
        """Gives the reply that came before the call."""
        call = {"command": command}
        reply = self.sandbox.before("Bash", call, **fields)
        assert reply.decision != "deny", reply.reason
        self.sandbox.run(["bash", "-ec", command], check=True)
        self.sandbox.after("Bash", call, **fields)
        return reply

    def program(self, name, script):
        """Put a program on the path. Compass looks inside only the project's own scripts."""
        (self.sandbox.root / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.sandbox.root / "bin" / name).chmod(0o755)
        return name

    def write(self, name, text, **fields):
        return self._change("Write", {"file_path": name, "content": text}, text, fields)

    def edit(self, name, old, new, **fields):
        text = (self.sandbox.project / name).read_bytes().decode().replace(old, new, 1)
        call = {"file_path": name, "old_string": old, "new_string": new}
        return self._change("Edit", call, text, fields)

    def turn(self, request, *commands):
        """Gives the reply at its end."""
        self.sandbox.prompt(request)
        for command in commands:
            self.shell(command)
        return self.sandbox.stop()

    def _change(self, tool, call, text, fields):
        reply = self.sandbox.before(tool, call, **fields)
        assert reply.decision != "deny", reply.reason
        self.sandbox.write({call["file_path"]: text})
        self.sandbox.after(tool, call, **fields)
        return reply

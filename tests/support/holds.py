"""Short ways to get a write held, and to look at what came of it."""

from contextlib import suppress
from dataclasses import replace

import psutil

from compass.store.spool import Spool
from tests.support.sandbox import wait_for

QUESTION = (
    "Why does the login test fail when the password is wrong and the account is not locked? "
    "Just curious."
)
REQUEST = "Fix the wrong-password message in src/login.py, so that it says 'invalid credentials'."
NO_CHANGES = "Explain the login code. Don't change any file."
FILES = {"src/login.py": "message = 'unknown error'\n", "src/billing.py": "total = 1\n"}


def edit(path="src/login.py", new="'invalid credentials'"):
    return "Edit", {"file_path": path, "old_string": "'unknown error'", "new_string": new}


def write(path, content="text\n"):
    return "Write", {"file_path": path, "content": content}


def bash(command):
    return "Bash", {"command": command}


def require_processes(sandbox):
    assert not sandbox.in_process, "a test of the worker's process needs the mark `processes`"


def spool_of(sandbox):
    return Spool(sandbox.storage / "spool")


def only_item(sandbox):
    """The one open item, once there is one."""
    (item,) = wait_for(lambda: spool_of(sandbox).scan()[0], "a held write")
    return item


def overdue(hold):
    """The hold as it is once its grant or its wait has run out."""
    return hold.model_copy(update={"state": replace(hold.state, until=1)})


def watched_item(sandbox):
    """The one open item, once a hook waits for its answer."""
    item = only_item(sandbox)
    wait_for(lambda: spool_of(sandbox).is_held(item.id, "wait"), "a waiting hook")
    return item


def logged(sandbox, *fields):
    """The history, oldest first, as one value or a tuple of values for each check."""
    rows = [tuple(row[field] for field in fields) for row in reversed(sandbox.json("log"))]
    return [row[0] for row in rows] if len(fields) == 1 else rows


def worker_pids(sandbox):
    require_processes(sandbox)
    return [status["pid"] for status in sandbox.json("worker", "status")]


def answering_workers(sandbox):
    return [psutil.Process(pid) for pid in worker_pids(sandbox)]


def has_ended(process):
    """A `psutil.Process` knows its start time, so another that gets its id is not taken for it."""
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def workers_of(sandbox):
    """Every worker of this sandbox, whether or not it still has the socket. Not their standbys."""
    processes = processes_of(sandbox)
    ids = {process.pid for process in processes}
    workers = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.ppid() not in ids:
                workers.append(process)
    return workers


def processes_of(sandbox):
    require_processes(sandbox)
    return [process for process in sandbox.forked_workers if not has_ended(process)] + [
        process
        for process in psutil.process_iter(["cmdline", "environ"])
        if "compass.hooks.worker.server" in " ".join(process.info["cmdline"] or ())
        and (process.info["environ"] or {}).get("HOME") == sandbox.env["HOME"]
    ]


def kill_worker(sandbox):
    for worker in workers_of(sandbox):
        with suppress(psutil.NoSuchProcess):
            worker.kill()
        wait_for(lambda worker=worker: has_ended(worker))

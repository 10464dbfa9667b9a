"""Whether a person sits at an agent, for agents whose payloads don't say."""

import os
import re
import subprocess
import sys
from functools import lru_cache
from pathlib import Path

_TERMINALS = ("/dev/pts/", "/dev/tty")
_PROMPT_OPTION = re.compile(r"-[a-z]*p|--prompt(?:=|$)")  # short options can be joined


@lru_cache(maxsize=64)
def is_interactive(pid: int | None, session_id: str) -> bool:
    """True only where the process is seen to use a terminal, with no prompt to run and exit.

    `session_id` keeps a process id that was used again from getting a stale answer.
    """
    if pid is None:
        return False
    try:
        streams, arguments = _from_proc(pid) if sys.platform == "linux" else _from_tools(pid)
    except (OSError, subprocess.SubprocessError):
        return False
    has_prompt = any(map(_PROMPT_OPTION.match, arguments))
    return len(streams) == 2 and all(s.startswith(_TERMINALS) for s in streams) and not has_prompt


def _from_proc(pid: int) -> tuple[list[str], list[str]]:
    streams = [os.readlink(f"/proc/{pid}/fd/{number}") for number in (0, 1)]
    return streams, os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")


def _from_tools(pid: int) -> tuple[list[str], list[str]]:
    files = _output("/usr/sbin/lsof", "-b", "-a", "-p", str(pid), "-d", "0,1", "-Fn")
    streams = [line[1:] for line in files.splitlines() if line.startswith("n")]
    return streams, _output("/bin/ps", "-ww", "-o", "args=", "-p", str(pid)).split()


def _output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, errors="replace", timeout=5).stdout

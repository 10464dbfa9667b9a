"""What a payload doesn't say of an agent: its folders, its settings and its process."""

import glob
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any

import psutil

from compass.base.files import real_path
from compass.base.jsonl import object_in, object_of, text_in
from compass.base.stamps import Stamp, file_stamp
from compass.base.state import per_worker
from compass.base.text import decoded, read_text
from compass.context import find_project
from compass.hooks.install.settings_file import without_comments
from compass.model.event import Session
from compass.model.workspace import Workspace, is_within
from compass.session.transcript import remember

LONGEST_SETTINGS = 50_000_000  # characters. Claude Code keeps much history in one of its files

_TERMINALS = ("/dev/pts/", "/dev/tty")
_PROMPT_OPTION = re.compile(r"-[a-z]*p|--prompt(?:=|$)")  # short options can be joined
_SERVER_OPTIONS = frozenset(("--acp", "--experimental-acp", "--headless", "--server", "--stdio"))
_RUNS_KEPT = 1000


def project_at(folder: str, env: Mapping[str, str]) -> str:
    return find_project(folder, env) if folder else ""


def folder_in(env: Mapping[str, str], variable: str, under_home: str) -> str:
    """An agent's own folder, which a variable can move."""
    home = env.get("HOME") or os.path.expanduser("~")
    return real_path(env.get(variable) or os.path.join(home, under_home))


def from_home(path: str, home: str) -> str:
    return home + path[1:] if path.startswith("~/") else path


def markdown_in(folder: str, workspace: Workspace) -> tuple[str, ...]:
    """A glob for what an agent keeps in a folder that its settings name, if that can be used.

    Writes there go unchecked, and a repository's settings can name any folder. So this takes in
    no other kind of file, no subfolder, and no folder around the project or the home.
    """
    if not folder.startswith("/") or "\0" in folder:
        return ()
    real = real_path(folder)
    if is_within(workspace.project, real) or is_within(workspace.home, real):
        return ()
    return (f"{glob.escape(real)}/*.md",)


def setting_in(files: Iterable[str], key: str) -> str:
    """The text under a dotted key, from the last of these files that has one."""
    *sections, name = key.split(".")
    chosen = ""
    for path in files if key else ():
        chosen = text_in(reduce(object_in, sections, settings_in(path)), name) or chosen
    return chosen


def settings_in(path: str) -> dict[str, Any]:
    """An agent's own settings, read as it reads them: with comments, and ignored where broken."""
    stamp = file_stamp(path)
    return _read(path, stamp) if stamp else {}


@lru_cache(maxsize=32)
def _read(path: str, _: Stamp) -> dict[str, Any]:
    try:
        text = read_text(path, LONGEST_SETTINGS) if os.path.isfile(path) else ""
    except OSError:
        return {}
    return object_of(text) or object_of(without_comments(text)) or {}


def variables_of(pid: int | None) -> dict[str, str]:
    """Those that the process was started with."""
    if pid is not None:
        with suppress(psutil.Error, OSError):
            return psutil.Process(pid).environ()
    return {}


def running(program: str) -> Iterator[tuple[list[str], dict[str, str]]]:
    """The arguments and variables of each of the user's processes of that name."""
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error, OSError):
            if process.info["name"] == program:
                yield process.cmdline(), process.environ()


def arguments_of(pid: int | None, session_id: str) -> list[str]:
    return _streams_and_arguments(pid, session_id)[1]


def is_interactive(pid: int | None, session_id: str) -> bool:
    """True only where the process is seen to use a terminal, with no prompt to run and exit."""
    streams, arguments = _streams_and_arguments(pid, session_id)
    has_prompt = any(map(_PROMPT_OPTION.match, arguments))
    return len(streams) == 2 and all(s.startswith(_TERMINALS) for s in streams) and not has_prompt


def follows_the_only_prompt(session: Session, prompt: str) -> bool:
    """Whether the agent was started to run one prompt and exit, and this is another."""
    streams, arguments = _streams_and_arguments(session.pid, session.id)
    is_the_agent = session.agent in (Path(each).stem for each in arguments[:3])
    if not is_the_agent or not _SERVER_OPTIONS.isdisjoint(arguments) or not streams:
        return False
    if streams[0].startswith(_TERMINALS) and not any(map(_PROMPT_OPTION.match, arguments)):
        return False
    run, first_prompts = f"{session.id} {session.pid}", _first_prompts()
    if run not in first_prompts:
        remember(first_prompts, run, hash(prompt), _RUNS_KEPT)
    return first_prompts[run] != hash(prompt)


@per_worker
def _first_prompts() -> dict[str, int]:
    return {}


@lru_cache(maxsize=64)
def _streams_and_arguments(pid: int | None, session_id: str) -> tuple[list[str], list[str]]:
    """`session_id` keeps a process id that was used again from getting a stale answer."""
    if pid is not None:
        with suppress(OSError, subprocess.SubprocessError):
            return _from_proc(pid) if sys.platform == "linux" else _from_tools(pid)
    return [], []


def _from_proc(pid: int) -> tuple[list[str], list[str]]:
    streams = [os.readlink(f"/proc/{pid}/fd/{number}") for number in (0, 1)]
    return streams, os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")


def _from_tools(pid: int) -> tuple[list[str], list[str]]:
    files = _output("/usr/sbin/lsof", "-b", "-a", "-p", str(pid), "-d", "0,1", "-Fn")
    streams = [line[1:] for line in files.splitlines() if line.startswith("n")]
    return streams, _output("/bin/ps", "-ww", "-o", "args=", "-p", str(pid)).split()


def _output(*command: str) -> str:
    return decoded(subprocess.run(command, capture_output=True, timeout=5).stdout)

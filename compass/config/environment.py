"""Environment variables: which bear on Compass, who set them, and the folders they name."""

import os
import pwd
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from pathlib import Path

from compass.config import keys
from compass.config.documents import Document, Reading

PREFIX = "COMPASS_"
LEVEL_SUFFIX = "_STRICTNESS"  # of the variables that presets take a level from

_PREFIXES = (PREFIX, "ONLOOKER_")
_NAMES = ("HOME", "CLAUDE_CONFIG_DIR")
_OF_PLACES = (*_NAMES, "ONLOOKER_DIR", "COMPASS_CONFIG", "COMPASS_STORAGE_PATH")
_SENDS_LEAST = ("local", "0", "false")
_VARIABLE_NAME = re.compile(r"\b[A-Z][A-Z0-9_]+\b")


def relevant(env: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in env.items()
        if name.startswith(_PREFIXES) or name.endswith(LEVEL_SUFFIX) or name in _NAMES
    }


def vetted(env: Mapping[str, str], corrections: Mapping[str, str | None]) -> Mapping[str, str]:
    """The environment with what the settings files add, less what isn't trusted."""
    if not corrections:
        return env
    return {name: value for name, value in {**env, **corrections}.items() if value is not None}


def block_of(document: Document) -> dict[str, str]:
    return relevant(document.variables())


def without_blocks(env: Mapping[str, str], documents: Iterable[Document]) -> dict[str, str]:
    """The variables that did not come from these files."""
    own = dict(env)
    for document in documents:
        # Claude Code may make sense of a file, or of a value, that is not plain JSON text.
        suspect = set(_VARIABLE_NAME.findall(document.text)) if document.error else set()
        for name, value in block_of(document).items():
            if own.get(name) == value or not isinstance(document.content["env"][name], str):
                suspect.add(name)
        own = {name: value for name, value in own.items() if name not in suspect}
    return own


def setting_key(name: str) -> keys.Key | None:
    """The key that a variable means to set. None for one that is about something else."""
    if not name.startswith(PREFIX):
        return None
    key = keys.canonical(tuple(name.removeprefix(PREFIX).lower().split("__")))
    is_ours = key[:1] in keys.FIELDS or key[:1] in keys.SECTIONS or keys.is_of_sending(key)
    return key if is_ours or keys.closest(key, cutoff=0.85) else None


def bears_on_sending(name: str) -> bool:
    """Whether the variable decides what is sent, or where the settings that do are found."""
    key = setting_key(name)
    is_setting = key is not None and any(known[: len(key)] == key for known in keys.OF_SENDING)
    return is_setting or name in _OF_PLACES


def may_hide_a_choice(name: str, value: str) -> bool:
    """Whether this could stand in place of a variable by which the user sends less."""
    sends_least = name not in _OF_PLACES and value.strip().lower() in _SENDS_LEAST
    return bears_on_sending(name) and not sends_least


def read_variables(source: str, variables: Mapping[str, str]) -> Reading:
    reading = Reading(source)
    for name, text in sorted(variables.items()):
        if text.strip() and (key := setting_key(name)):
            reading.add(keys.leaves(keys.from_text(key, text), key), label=name)
    return reading


def find_program(name: str, env: Mapping[str, str]) -> str | None:
    # A relative entry would run a program of the project's choosing.
    folders = [folder for folder in env.get("PATH", "").split(":") if folder.startswith("/")]
    return shutil.which(name, path=":".join(folders))


def home_folder(env: Mapping[str, str]) -> Path:
    try:
        return Path(env.get("HOME") or pwd.getpwuid(os.getuid()).pw_dir)
    except KeyError:  # a container's user may have no account
        return Path("/")


def projects_around(folder: str, env: Mapping[str, str]) -> Iterator[str]:
    """The folders with `.git` or `.claude`, from this one up to its repository's top."""
    start, home = Path(folder), home_folder(env).resolve()
    for candidate in takewhile(lambda each: each != home, (start, *start.parents)):
        is_top = os.path.exists(candidate / ".git")
        if is_top or os.path.isdir(candidate / ".claude"):
            yield str(candidate)
        if is_top:
            return


def claude_folder(env: Mapping[str, str]) -> Path:
    return user_path(env.get("CLAUDE_CONFIG_DIR") or "~/.claude", env)


def onlooker_root(env: Mapping[str, str]) -> Path:
    return user_path(env.get("ONLOOKER_DIR") or "~/.onlooker", env)


def user_path(text: str, env: Mapping[str, str], base: Path | None = None) -> Path:
    """An absolute path. The worker's own folder and home mean nothing, so neither is used."""
    home = home_folder(env)
    expanded = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: str(home), text.strip())
    return Path(os.path.normpath((base or home) / expanded))


def claude_settings_files(folder: Path) -> tuple[Path, Path]:
    return folder / "settings.json", folder / "settings.local.json"

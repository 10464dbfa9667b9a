"""The check that keeps tests away from the real home, credentials and network."""

import os
import pwd
import re
from pathlib import Path
from urllib.parse import urlsplit

_AGENTS = ("claude", "codex", "copilot", "gemini", "opencode")
_CREDENTIAL = re.compile(r"KEY(?!S)|TOKEN(?!S)|SECRET|PASSWORD|PROFILE|CREDENTIALS")
_FOLDER = re.compile(
    r"HOME|TMPDIR|ONLOOKER_DIR|CLAUDE_CONFIG_DIR"
    r"|(CODEX|COPILOT|GEMINI_CLI)_HOME|XDG_\w+_(HOME|DIRS?)"
)
_PROVIDER_ADDRESSES = {
    f"CLAUDE_CODE_USE_{provider}": f"ANTHROPIC_{provider}_BASE_URL"
    for provider in ("BEDROCK", "VERTEX", "FOUNDRY")
}


class NotIsolated(Exception):
    pass


def require_isolation(root, env):
    """Raise unless `env` keeps a program within the scratch folder `root` and on loopback."""
    root = Path(root).resolve()
    real_home = Path(pwd.getpwuid(os.getuid()).pw_dir).resolve()
    if not root.name.startswith("compass-") or real_home.is_relative_to(root):
        raise NotIsolated(f"{root} is not a scratch folder")
    for name, value in ({"HOME": "", "ANTHROPIC_BASE_URL": ""} | env).items():
        if problem := _problem_with(name, value, env, root):
            raise NotIsolated(f"{name} {problem}")
    if env.get("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC") != "1":
        raise NotIsolated("non-essential traffic is not switched off")


def path_without_agents(folders, links):
    """A PATH of `folders`. If one holds an agent, the folder `links` stands in, with all else."""
    if not any(os.path.exists(f"{folder}/{name}") for folder in folders for name in _AGENTS):
        return ":".join(map(str, folders))
    links.mkdir(exist_ok=True)
    for folder in folders:
        for name in set(os.listdir(folder)) - {*_AGENTS, *os.listdir(links)}:
            (links / name).symlink_to(f"{folder}/{name}")
    return str(links)


def _problem_with(name, value, env, root):
    if _FOLDER.fullmatch(name):
        inside = all(_is_within(path, root) for path in value.split(":"))
        return None if inside else "is outside the scratch folder"
    if name.upper().endswith(("BASE_URL", "P_PROXY", "S_PROXY", "ALL_PROXY")):
        return None if _is_loopback(value) else "is not on loopback"
    if name.startswith("CLAUDE_CODE_USE_"):
        address = env.get(_PROVIDER_ADDRESSES.get(name), "")
        return None if _is_loopback(address) else "would send requests to a cloud provider"
    if _CREDENTIAL.search(name) and value and not value.startswith("dummy"):
        return "is not a dummy"
    return None


def _is_loopback(url):
    return urlsplit(url).hostname == "127.0.0.1"


def _is_within(path, root):
    return path.startswith("/") and Path(path).resolve().is_relative_to(root)

"""The check that keeps tests away from the real home, credentials and network."""

import os
import pwd
import re
from pathlib import Path
from urllib.parse import urlsplit

_CREDENTIAL = re.compile(r"KEY(?!S)|TOKEN(?!S)|SECRET|PASSWORD|PROFILE|CREDENTIALS")
_FOLDERS = ("HOME", "TMPDIR", "CLAUDE_CONFIG_DIR", "ONLOOKER_DIR", "XDG_CONFIG_HOME")


class NotIsolated(Exception):
    pass


def require_isolation(root, env):
    """Raise unless `env` keeps a program within the scratch folder `root` and on loopback."""
    root = Path(root).resolve()
    real_home = Path(pwd.getpwuid(os.getuid()).pw_dir).resolve()
    if not root.name.startswith("compass-") or real_home.is_relative_to(root):
        raise NotIsolated(f"{root} is not a scratch folder")
    for name in _FOLDERS:
        if (name == "HOME" or name in env) and not _is_within(env.get(name, ""), root):
            raise NotIsolated(f"{name} is outside the scratch folder")
    for name, value in ({"ANTHROPIC_BASE_URL": ""} | env).items():
        if name.upper().endswith(("BASE_URL", "P_PROXY", "S_PROXY", "ALL_PROXY")):
            if urlsplit(value).hostname != "127.0.0.1":
                raise NotIsolated(f"{name} is not on loopback")
        elif name.startswith("CLAUDE_CODE_USE_"):
            raise NotIsolated(f"{name} would send requests to a cloud provider")
        elif _CREDENTIAL.search(name) and value and not value.startswith("dummy"):
            raise NotIsolated(f"{name} is not a dummy")
    if env.get("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC") != "1":
        raise NotIsolated("non-essential traffic is not switched off")


def _is_within(path, root):
    return path.startswith("/") and Path(path).resolve().is_relative_to(root)

"""The agents that Compass can gate."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from compass.base.errors import CompassError
from compass.context import Context, find_project, open_context
from compass.hooks.agents.adapter import Adapter
from compass.hooks.agents.claude.adapter import ClaudeCode
from compass.model.default_agent import DEFAULT_AGENT
from compass.model.event import Session
from compass.model.workspace import Workspace

ADAPTERS: Mapping[str, Adapter] = {adapter.name: adapter for adapter in (ClaudeCode(),)}

# The variables by which an adapter finds its places.
_FOLDER_VARIABLES = ("HOME", "CLAUDE_CONFIG_DIR")


def adapter_named(name: str | None) -> Adapter:
    adapter = ADAPTERS.get((name or DEFAULT_AGENT).strip().lower())
    if adapter is None:
        raise CompassError(f"there is no agent {name!r}; choose from {', '.join(ADAPTERS)}")
    return adapter


def context_for(session: Session, env: Mapping[str, str]) -> Context:
    # An event's `cwd` follows `cd`, so it may be a folder deep in the project.
    project = session.project or find_project(session.cwd or env.get("PWD") or "/", env)
    return with_all_agents(open_context(env, project))


def with_all_agents(context: Context) -> Context:
    """Whichever agent is at work, every agent's hook files are protected."""
    folders = tuple((name, context.env[name]) for name in _FOLDER_VARIABLES if name in context.env)
    return replace(context, workspace=_with_places(context.workspace, folders))


@lru_cache(maxsize=64)
def _with_places(workspace: Workspace, folders: tuple[tuple[str, str], ...]) -> Workspace:
    places = (adapter.places(workspace.project, dict(folders)) for adapter in ADAPTERS.values())
    return replace(workspace, agents=tuple(places))

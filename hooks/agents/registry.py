"""The agents that Compass can gate."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from compass.base.errors import CompassError
from compass.context import Context, find_project, open_context
from compass.hooks.agents.adapter import Adapter, Delivery
from compass.hooks.agents.claude.adapter import ClaudeCode
from compass.hooks.agents.codex.adapter import Codex
from compass.hooks.agents.copilot.adapter import Copilot
from compass.hooks.agents.gemini.adapter import Gemini
from compass.hooks.agents.opencode.adapter import OpenCode
from compass.model.default_agent import DEFAULT_AGENT
from compass.model.event import Session
from compass.model.workspace import Workspace

ADAPTERS: Mapping[str, Adapter] = {
    adapter.name: adapter for adapter in (ClaudeCode(), Copilot(), Codex(), OpenCode(), Gemini())
}

_FOLDER_VARIABLES = (
    "HOME",
    *(name for each in ADAPTERS.values() for name in each.folder_variables),
)


def adapter_named(name: str | None) -> Adapter:
    adapter = ADAPTERS.get((name or DEFAULT_AGENT).strip().lower())
    if adapter is None:
        raise CompassError(f"there is no agent {name!r}; choose from {', '.join(ADAPTERS)}")
    return adapter


def adapter_for(name: str | None, delivery: Delivery) -> Adapter:
    """The one that the hook's command names, unless another agent ran Claude Code's hook."""
    adapter = adapter_named(name)
    if adapter.name != DEFAULT_AGENT:
        return adapter
    return next(filter(None, (each.as_guest(delivery) for each in ADAPTERS.values())), adapter)


def gated_here(context: Context) -> list[Adapter]:
    """The agents that run Compass in this project."""
    context = with_all_agents(context)
    return [adapter for adapter in ADAPTERS.values() if adapter.setup().sources(context)]


def ungated_here(context: Context) -> list[Adapter]:
    """The agents on this machine that don't."""
    context, gated = with_all_agents(context), gated_here(context)
    others = (adapter for adapter in ADAPTERS.values() if adapter not in gated)
    return [adapter for adapter in others if adapter.setup().is_present(context)]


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

"""The agents that Compass can gate."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from compass.base.errors import CompassError
from compass.context import Context, find_project, open_context
from compass.hooks.agents.adapter import Adapter, Delivery, readable_fields
from compass.hooks.agents.claude.adapter import ClaudeCode
from compass.hooks.agents.codex.adapter import Codex
from compass.hooks.agents.copilot.adapter import Copilot
from compass.hooks.agents.gemini.adapter import Gemini
from compass.hooks.agents.opencode.adapter import OpenCode
from compass.hooks.agents.surroundings import from_home, markdown_in, setting_in
from compass.hooks.install.setup import InstallStatus
from compass.model.event import Event, Prompted, Session, Started
from compass.model.workspace import DEFAULT_AGENT, Places, Workspace, is_within
from compass.store.database import STORAGE_ERRORS
from compass.store.notices import Notices

ADAPTERS: Mapping[str, Adapter] = {
    adapter.name: adapter for adapter in (ClaudeCode(), Copilot(), Codex(), OpenCode(), Gemini())
}

_FOLDER_VARIABLES = (
    "HOME",
    *(name for each in ADAPTERS.values() for name in each.folder_variables),
)
CURSOR_NOTICE = (
    "Compass is not checking Cursor's writes. Cursor runs the hooks that you installed for "
    "Claude Code, but Compass can't gate it."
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
    for each in ADAPTERS.values():
        if any(mark in delivery.payload for mark in each.marks) and (own := each.claim(delivery)):
            return own
    return adapter


def gated_here(context: Context) -> list[Adapter]:
    """The agents that run Compass in this project."""
    context = with_all_agents(context)
    return [adapter for adapter in ADAPTERS.values() if adapter.setup().sources(context)]


def ungated_here(context: Context) -> list[Adapter]:
    """The agents on this machine that don't."""
    context, gated = with_all_agents(context), gated_here(context)
    others = (adapter for adapter in ADAPTERS.values() if adapter not in gated)
    return [adapter for adapter in others if adapter.setup().is_present(context)]


def statuses(context: Context) -> list[InstallStatus]:
    context = with_all_agents(context)
    return [adapter.setup().status(context) for adapter in ADAPTERS.values()]


def shortfalls(context: Context) -> list[str]:
    """The hooks that the settings need and an agent lacks, with the command that adds them."""
    return [status.shortfall for status in statuses(context) if status.shortfall]


def notices_for(adapter: Adapter, event: Event, context: Context) -> tuple[str, ...]:
    """Those for this session. Any agent's switched-off hooks are told once for the project."""
    if not (isinstance(event, Started | Prompted) and context.settings.enabled):
        return ()
    # An agent whose hooks are off can't say so. Another can, or a session that began earlier.
    for each in ADAPTERS.values() if isinstance(event, Started) else [adapter]:
        setup = each.setup()
        if (cause := next(setup.switched_off(context), "")) and setup.sources(context):
            with suppress(*STORAGE_ERRORS):
                notices = Notices.of_project(context.storage.database, context.workspace.project)
                notices.tell_once(f"{each.title} runs unchecked here. {cause}")
    return tuple(adapter.notices(context)) if isinstance(event, Started) else ()


def context_for(session: Session, env: Mapping[str, str]) -> Context:
    # An event's `cwd` follows `cd`, so it may be a folder deep in the project.
    project = session.project or find_project(session.cwd or env.get("PWD") or "/", env)
    return with_all_agents(open_context(env, project))


def with_all_agents(context: Context) -> Context:
    """Whichever agent is at work, every agent's hook files are protected."""
    folders = tuple((name, context.env[name]) for name in _FOLDER_VARIABLES if name in context.env)
    workspace = context.workspace
    usual = zip(ADAPTERS.values(), _usual_places(workspace.project, folders), strict=True)
    agents = tuple(_with_chosen_folders(adapter, places, workspace) for adapter, places in usual)
    return replace(context, workspace=replace(workspace, agents=agents))


@lru_cache(maxsize=64)
def _usual_places(project: str, folders: tuple[tuple[str, str], ...]) -> tuple[Places, ...]:
    return tuple(adapter.places(project, dict(folders)) for adapter in ADAPTERS.values())


def _with_chosen_folders(adapter: Adapter, places: Places, workspace: Workspace) -> Places:
    """With those that the agent's settings name. It keeps plans only within the project."""
    if chosen := setting_in(places.settings, adapter.plans_setting):
        folder = os.path.normpath(os.path.join(workspace.project, chosen))
        if is_within(folder, workspace.project):
            places = replace(places, plans=(*places.plans, *markdown_in(folder, workspace)))
    if chosen := setting_in(places.settings, adapter.memory_setting):
        folder = from_home(chosen, workspace.home)
        places = replace(places, notes=(*places.notes, *markdown_in(folder, workspace)))
    return places


def reply_to_cursor(delivery: Delivery) -> bytes | None:
    """None unless Cursor sent this. It can run Claude Code's hooks, and has no adapter.

    It may block a call whose reply has no `permission`, so a call gets no reply at all.
    """
    if b'"cursor_version"' not in delivery.payload:
        return None
    fields = readable_fields(delivery.payload, ("hook_event_name", "cursor_version"))
    if "cursor_version" not in fields:
        return None
    notice = {"systemMessage": CURSOR_NOTICE, "user_message": CURSOR_NOTICE}
    match str(fields.get("hook_event_name")).lower():
        case "sessionstart":  # it may show neither of those unless a hook denies
            context = f"Tell the user this once: {CURSOR_NOTICE}"
            return json.dumps({**notice, "additional_context": context}).encode()
        case "beforesubmitprompt" | "userpromptsubmit":
            return json.dumps({**notice, "continue": True}).encode()
    return b""

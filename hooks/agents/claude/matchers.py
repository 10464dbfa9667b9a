"""Which of Claude Code's events and tools Compass has to hear of."""

import re
from collections.abc import Iterable, Mapping

from compass.config.model import Config
from compass.hooks.agents.claude.tools import OTHER_GATED_TOOLS
from compass.model.call_format import GATED_TOOLS

# An event's name, to full-name patterns of its tools. None stands for all, or no tools at all.
Needs = dict[str, frozenset[str] | None]

TOOL_EVENTS = ("PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure")
_OTHER_EVENTS = ("PostToolBatch", "Interrupt", "SubagentStart", "Stop", "SessionEnd")
_TOOLS_THAT_CARRY_ANSWERS = ("AskUserQuestion", "ExitPlanMode")
_FROM_FIRST_ODD_CHARACTER = re.compile(r"[^\w*?.-].*", re.ASCII | re.DOTALL)
_PLAIN_NAME = re.compile(r"\w+", re.ASCII)


def gate_needs(extra_tools: Iterable[str] = ()) -> Needs:
    extra = filter(None, map(_pattern_of_glob, extra_tools))
    tools = frozenset((*GATED_TOOLS, *OTHER_GATED_TOOLS, *extra))
    needs: Needs = dict.fromkeys(("SessionStart", "UserPromptSubmit", *TOOL_EVENTS, *_OTHER_EVENTS))
    needs |= dict.fromkeys(TOOL_EVENTS, tools)
    return needs | {"PostToolUse": tools.union(_TOOLS_THAT_CARRY_ANSWERS)}


def _pattern_of_glob(glob: str) -> str:
    """It may match more than the glob. It must be valid, or the gate's own tools are lost too."""
    simple = _FROM_FIRST_ODD_CHARACTER.sub("*", glob.strip().replace(".*", "*"))
    return re.sub(r"\*+", ".*", simple.replace("?", "."))


def plugin_needs() -> Needs:
    """A plugin's hooks are the same for every client, so they leave out the newest event."""
    return {event: tools for event, tools in gate_needs().items() if event != "Interrupt"}


def needs_of(config: Config) -> Needs:
    needs = gate_needs(config.settings.extra_tools)
    if not (config.settings.presets or config.settings.guards):
        return needs
    from compass.hooks.agents.claude.guard_needs import needed_hooks

    return combined(needs, needed_hooks(config))


def combined(first: Needs, second: Mapping[str, Iterable[str] | None]) -> Needs:
    both = dict(first)
    for event, tools in second.items():
        known = both.get(event, frozenset())
        both[event] = None if known is None or tools is None else known.union(tools)
    return both


def matcher_for(tools: frozenset[str] | None) -> str:
    """Claude Code compares a list of plain names exactly, and searches with anything else."""
    if tools is None:
        return ""
    names = "|".join(sorted(tools))
    return names if all(map(_PLAIN_NAME.fullmatch, tools)) else f"^(?:{names})$"


def matches(matcher: str, tool: str) -> bool:
    if matches_all(matcher):
        return True
    if all(map(_PLAIN_NAME.fullmatch, names := matcher.split("|"))):
        return tool in names
    try:
        return re.search(matcher, tool) is not None
    except re.error:
        return False


def matches_all(matcher: str) -> bool:
    return matcher in ("", "*", ".*")


def unmet(needs: Needs, matchers: Mapping[str, list[str]]) -> list[str]:
    """What is needed but not among the registered matchers, an event a line."""
    lines = []
    for event, tools in needs.items():
        registered = matchers.get(event, [])
        if any(map(matches_all, registered)):
            continue
        if tools is None or not registered:
            lines.append(f"{event} for all tools" if registered else event)
        elif missing := [tool for tool in sorted(tools) if not _covered(tool, registered)]:
            lines.append(f"{event} for {', '.join(missing)}")
    return lines


def without_other_tools(needs: Needs) -> Needs:
    """Hooks that an earlier release registered don't hear of these, and gate all else."""
    return {event: tools and tools.difference(OTHER_GATED_TOOLS) for event, tools in needs.items()}


def _covered(pattern: str, matchers: list[str]) -> bool:
    if _PLAIN_NAME.fullmatch(pattern):
        return any(matches(matcher, pattern) for matcher in matchers)
    alternatives = (matcher.removeprefix("^(?:").removesuffix(")$") for matcher in matchers)
    return any(f"|{pattern}|" in f"|{listed}|" for listed in alternatives)

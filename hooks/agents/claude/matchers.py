"""Which of Claude Code's events and tools Compass has to hear of, for the gate and the guards."""

import re
from collections.abc import Iterable, Iterator, Mapping

from compass.config.model import Config
from compass.guards.conditions import PATH_TOOLS
from compass.guards.definition.loading import rulebook
from compass.guards.definition.schema import CALL_EVENTS, Condition, EventName, GuardDefinition
from compass.guards.kinds.validate import tool_for
from compass.hooks.agents.claude.tools import OTHER_GATED_TOOLS
from compass.model.call_format import GATED_TOOLS, SHELL_TOOLS

# An event's name, to full-name patterns of its tools. None stands for all, or no tools at all.
Needs = dict[str, frozenset[str] | None]
_GuardNeed = tuple[EventName, tuple[str, ...] | None]

TOOL_EVENTS = ("PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure")
SKILL_EVENT = "PreSkillShellCommand"
# Clients from the minimum on have all the others.
NEWER_EVENTS = ("Interrupt", SKILL_EVENT)

_OTHER_EVENTS = ("PostToolBatch", "SubagentStart", "Stop", "SessionEnd", *NEWER_EVENTS)
_TOOLS_THAT_CARRY_ANSWERS = ("AskUserQuestion", "ExitPlanMode")
_FROM_FIRST_ODD_CHARACTER = re.compile(r"[^\w*?.-].*", re.ASCII | re.DOTALL)
_PLAIN_NAME = re.compile(r"\w+", re.ASCII)
# A level can become `ask` at any time. The dialog's hook then has to hear the dashboard's answer,
# and the end of the call tells what was answered in the dialog.
_HOOKS: dict[EventName, tuple[str, ...]] = {
    "start": ("SessionStart",),
    "prompt": ("UserPromptSubmit",),
    "before": ("PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure"),
    "after": ("PostToolUse",),
    "stop": ("Stop",),
}
_PLAIN_SYNTAX = re.compile(r"(?:[\w|.()-]|(?<=[\w.)])[*+?])+", re.ASCII)
_CASED_NAME = re.compile(r"mcp__|[A-Z][a-z]")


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


def needs_of(config: Config) -> Needs:
    needs = gate_needs(config.settings.extra_tools)
    if not (config.settings.presets or config.settings.guards):
        return needs
    for event, tools in _guards_needs(config):
        usable = tools if tools is not None and all(map(_is_portable, tools)) else None
        needs = combined(needs, dict.fromkeys(_HOOKS[event], usable))
    return needs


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


def _covered(pattern: str, matchers: list[str]) -> bool:
    if _PLAIN_NAME.fullmatch(pattern):
        return any(matches(matcher, pattern) for matcher in matchers)
    alternatives = (matcher.removeprefix("^(?:").removesuffix(")$") for matcher in matchers)
    return any(f"|{pattern}|" in f"|{listed}|" for listed in alternatives)


def _guards_needs(config: Config) -> Iterator[_GuardNeed]:
    book = rulebook(config)
    for guard in book.guards.values():
        if guard.definition.kind != "check" or guard.definition.checks:
            yield from _needs_to_fire(guard.definition)
            yield from _needs_to_observe(guard.definition)
    if book.guards and book.sample:
        yield "after", None


def _is_portable(pattern: str) -> bool:
    """Whether it means the same in a matcher, which JavaScript reads with letter case."""
    names = pattern.replace("(", "").split("|")
    is_cased = pattern.startswith("mcp__") or all(map(_CASED_NAME.match, names))
    return is_cased and _PLAIN_SYNTAX.fullmatch(pattern) is not None


def _needs_to_fire(rule: GuardDefinition) -> Iterator[_GuardNeed]:
    policy = rule.policy
    for event in rule.events:
        if event in CALL_EVENTS and policy:
            yield event, tuple(tool_for(policy.enforce_on, server) for server in policy.servers)
        elif event in CALL_EVENTS:
            yield from ((event, _tools_of(condition)) for condition in rule.when or [Condition()])
        elif event != "manual":
            yield event, None


def _needs_to_observe(rule: GuardDefinition) -> Iterator[_GuardNeed]:
    if policy := rule.policy:
        yield "after", tuple(tool_for(policy.fetch_with, server) for server in policy.servers)
    if any(condition.skill for condition in rule.conditions):
        yield "after", ("Skill",)
    for evidence in rule.any:  # the gate already hears of plans, answers and stops
        if evidence.read:
            yield "after", ("Read",)
        if evidence.called:
            yield "after", evidence.called.sources


def _tools_of(condition: Condition) -> tuple[str, ...] | None:
    if condition.tool:
        return condition.tool.sources
    if condition.command:
        return SHELL_TOOLS
    return PATH_TOOLS if condition.path else None

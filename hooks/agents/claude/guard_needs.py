"""The hooks that the enabled guards need."""

import re
from collections.abc import Iterator

from compass.config.model import Config
from compass.guards.conditions import PATH_TOOLS
from compass.guards.definition.loading import rulebook
from compass.guards.definition.schema import CALL_EVENTS, Condition, EventName, GuardDefinition
from compass.guards.kinds.policy import tool_for
from compass.model.call_format import FILE_TOOLS, SHELL_TOOLS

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


def needed_hooks(config: Config) -> dict[str, set[str] | None]:
    """Each event that the guards need, with patterns for its tools. None stands for all."""
    book = rulebook(config)
    needs = [need for guard in book.guards.values() for need in _needs(guard.rule)]
    if book.guards:
        needs += [("start", None), ("prompt", None), ("after", FILE_TOOLS + SHELL_TOOLS)]
    if book.guards and book.sample:
        needs.append(("after", None))
    hooks: dict[str, set[str] | None] = {}
    for event, tools in needs:
        for hook in _HOOKS[event]:
            known = hooks.setdefault(hook, set())
            if known is None or tools is None or not all(map(_is_portable, tools)):
                hooks[hook] = None
            else:
                known.update(tools)
    return {hook: tools for hook, tools in hooks.items() if tools != set()}


def _is_portable(pattern: str) -> bool:
    """Whether it means the same in a matcher, which JavaScript reads with letter case."""
    names = pattern.replace("(", "").split("|")
    is_cased = pattern.startswith("mcp__") or all(map(_CASED_NAME.match, names))
    return is_cased and _PLAIN_SYNTAX.fullmatch(pattern) is not None


def _needs(rule: GuardDefinition) -> Iterator[tuple[EventName, tuple[str, ...] | None]]:
    if rule.kind == "check" and not rule.checks:
        return
    policy = rule.policy
    for event in rule.events:
        if event in CALL_EVENTS and policy:
            yield event, tuple(tool_for(policy.enforce_on, server) for server in policy.servers)
        elif event in CALL_EVENTS:
            yield from ((event, _tools_of(condition)) for condition in rule.when or [Condition()])
        elif event != "manual":
            yield event, None
    if policy:
        yield "after", tuple(tool_for(policy.fetch_with, server) for server in policy.servers)
    if any(condition.skill for condition in rule.conditions):
        yield "after", ("Skill",)
    for evidence in rule.any:
        if evidence.plan:
            yield "after", ("ExitPlanMode", "AskUserQuestion")
            yield "stop", None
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

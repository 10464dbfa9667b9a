"""`validate`: rules about a call's arguments, the user's own and a server's."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from compass.config.schema import Strictness
from compass.guards.definition.rulebook import Guard, named_level
from compass.guards.definition.schema import FieldRule, Policy
from compass.guards.run import GuardRun

_NUMBER = re.compile(r"\s*[-+]?(\d++\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", re.ASCII)
_BLANK = re.compile(r"[\s\u200b-\u200d\u2060\ufeff]*")
_TYPES = {"text": str, "boolean": bool, "list": list, "table": dict}
_TYPE_NAMES = {"text": "text", "boolean": "true or false", "list": "a list", "table": "an object"}

# `key: value`, bare or dressed as a Markdown list item, bold text or code.
_LINE = re.compile(
    r"^[-*> \t`]{0,12}(status|strictness|require_tags|require_fields)[*` \t]{0,6}:(.*)$",
    re.IGNORECASE | re.MULTILINE,
)
_NAME = re.compile(r"\w[\w./-]*")


def value_at(arguments: Mapping[str, Any], path: str) -> Any:
    value: Any = arguments
    for name in path.split("."):
        value = value.get(name) if isinstance(value, Mapping) else None
    return value


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return _BLANK.fullmatch(value) is not None
    return value is None or value in ([], {})


def field_faults(rules: Mapping[str, FieldRule], arguments: Mapping[str, Any]) -> Iterator[str]:
    for path, rule in rules.items():
        if fault := _fault(rule, value_at(arguments, path)):
            yield f"{path} {fault}"


def _fault(rule: FieldRule, value: Any) -> str:
    if value is None:
        return "is missing" if rule.required else ""
    return _type_fault(rule, value) or _value_fault(rule, value)


def _type_fault(rule: FieldRule, value: Any) -> str:
    if rule.type == "number":
        return _number_fault(rule, value)
    if rule.type and not isinstance(value, _TYPES[rule.type]):
        return f"must be {_TYPE_NAMES[rule.type]}"
    return ""


def _value_fault(rule: FieldRule, value: Any) -> str:
    if rule.required and is_blank(value):
        return "is blank"
    if rule.one_of and value not in rule.one_of:
        return f"must be one of {', '.join(map(str, rule.one_of))}"
    if rule.regex and not (isinstance(value, str) and rule.regex.found_in(value)):
        return f"must match {rule.regex.source}"
    return ""


def _number_fault(rule: FieldRule, value: Any) -> str:
    # Models often quote numbers, and servers accept that.
    number = float(value) if isinstance(value, str) and _NUMBER.fullmatch(value) else value
    if isinstance(number, bool) or not isinstance(number, int | float) or number != number:
        return "must be a number"
    if rule.min is not None and number < rule.min:
        return f"must be at least {rule.min:g}"
    if rule.max is not None and number > rule.max:
        return f"must be at most {rule.max:g}"
    return ""


class Mirror(BaseModel):
    """A server's policy: from the server's own answer, and never from the agent's word."""

    strictness: Strictness = "warn"
    require_tags: list[str] = []
    require_fields: list[str] = []


def tool_for(template: str, server: str) -> str:
    return template.replace("{server}", server)


def _address(policy: Policy, document: str) -> str:
    return f"{policy.folder.rstrip('/')}/{document}"


def fetch_requests(policy: Policy) -> Iterator[str]:
    addresses = " and ".join(_address(policy, name) for name in (policy.document, *policy.advice))
    for server in policy.servers:
        yield f"Fetch {addresses} with {tool_for(policy.fetch_with, server)}, and follow them."


def enforcing_server(policy: Policy, tool: str) -> str | None:
    return next((s for s in policy.servers if tool_for(policy.enforce_on, s) == tool), None)


def mirror_of(guard: Guard, server: str | None, run: GuardRun) -> Mirror | None:
    stored = run.store.user_notes.get(f"{guard.id}/{server}")
    return None if stored is None else Mirror.model_validate(stored)


def mirror_response(guard: Guard, policy: Policy, run: GuardRun) -> None:
    call = run.call
    for server in policy.servers:
        if call is None or call.tool != tool_for(policy.fetch_with, server):
            continue
        is_policy = value_at(call.arguments, policy.argument) == _address(policy, policy.document)
        if is_policy and (mirror := _parse(run.result.response)):
            run.store.user_notes.set(f"{guard.id}/{server}", mirror.model_dump())


def _parse(response: str) -> Mirror | None:
    """None for a fetch that failed, which leaves the last mirror in force."""
    stated: dict[str, list[str]] = {}
    for line in _LINE.finditer(response):
        stated.setdefault(line[1].lower(), _NAME.findall(line[2].partition("#")[0]))
    status = "".join(stated.get("status", ["ok"])[:1]).lower()
    if not stated or status != "ok":
        return None
    return Mirror(
        strictness=named_level("".join(stated.get("strictness", [])[:1])) or "warn",
        require_tags=stated.get("require_tags", []),
        require_fields=stated.get("require_fields", []),
    )


def policy_faults(policy: Policy, mirror: Mirror, arguments: Mapping[str, Any]) -> Iterator[str]:
    tags = value_at(arguments, policy.tags)
    pairs = (tag.partition(":") for tag in (tags.split(",") if isinstance(tags, str) else ()))
    axes = {axis.strip().lower() for axis, _, value in pairs if not is_blank(value)}
    for axis in mirror.require_tags:
        if axis.lower() not in axes:
            yield f"{policy.tags} needs a tag {axis}:VALUE"
    for name in mirror.require_fields:
        path = f"{policy.metadata}.{name}" if policy.metadata else name
        if is_blank(value_at(arguments, path)):
            yield f"{path} is missing"

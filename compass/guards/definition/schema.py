"""Every key that a guard may have. Patterns are compiled as they are read."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import regex
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StrictInt,
    StringConstraints,
    model_validator,
)

from compass.base.patterns import CommandPatterns, Regex, Tools, Words
from compass.config.schema import Strictness
from compass.guards.paths import FileGlobs

EventName = Literal["start", "prompt", "before", "after", "stop", "manual"]
Builtin = Literal["backlog", "clean", "doctor", "layout", "scatter", "setup"]
CALL_EVENTS = frozenset({"before", "after"})
MAX_RETRIES = 8  # an agent ends the turn after this many, whatever a hook says


def _lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _texts(build: Callable[[list[str]], object]) -> PlainValidator:
    def validate(value: object) -> object:
        texts: list[Any] = list(value) if isinstance(value, list | tuple) else [value]
        if not texts or not all(isinstance(text, str) and text.strip() for text in texts):
            raise ValueError("must be text or a list of texts, and not empty")
        return build(texts)

    return PlainValidator(validate)


def expression(value: object) -> Regex:
    if not isinstance(value, str):
        raise ValueError("must be text")
    return Regex.typed(value, regex.MULTILINE)


OneOrMore = BeforeValidator(_listed)
AnyCase = BeforeValidator(_lowered)
Text = Annotated[str, StringConstraints(min_length=1, pattern=r"^[^\x00]*$")]
Positive = Annotated[StrictInt, Field(ge=1)]
Counts = Positive | tuple[Positive, ...]
Expression = Annotated[Regex, PlainValidator(expression)]
ToolNames = Annotated[Tools, _texts(Tools)]
Phrases = Annotated[Words, _texts(Words)]
CommandLines = Annotated[CommandPatterns, _texts(CommandPatterns)]
Files = Annotated[FileGlobs, _texts(FileGlobs)]
FilesAtAnyDepth = Annotated[FileGlobs, _texts(lambda texts: FileGlobs(texts, any_depth=True))]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _keys_in_any_case(cls, value: object) -> object:
        return (
            {_lowered(key): each for key, each in value.items()}
            if isinstance(value, dict)
            else value
        )

    def _needs_one_of(self, *keys: str) -> None:
        if sum(bool(getattr(self, key)) for key in keys) != 1:
            raise ValueError(f"needs exactly one of {', '.join(keys)}")

    def _only_with(self, owner: str, present: object, *keys: str) -> None:
        for key in keys:
            if key in self.model_fields_set and not present:
                raise ValueError(f"{key} goes only with {owner}")


class NewCommit(Table):
    ignore: FilesAtAnyDepth | None = None


class Condition(Table):
    """The keys are tested in this order, so the costly ones come last."""

    tool: ToolNames | None = None
    edits: Counts | None = None
    prompts: Counts | None = None
    skill: Phrases | None = None
    words: Phrases | None = None
    regex: Expression | None = None
    command: CommandLines | None = None
    path: FilesAtAnyDepth | None = None
    exists: Files | None = None
    met: Text | None = None
    queue: Text | None = None
    changed: FilesAtAnyDepth | None = None
    new_commit: NewCommit | None = None

    @property
    def is_about_a_call(self) -> bool:
        return bool(self.tool or self.command or self.path)


class Searched(Table):
    """The part of a call that `words` and `regex` read."""

    arguments: Annotated[tuple[Text, ...], OneOrMore] = ()
    chars: Positive | None = None


class Escalation(Table):
    start: Positive = Field(alias="from")
    message: Text | None = None
    level: Annotated[Strictness, AnyCase] | None = None


class Output(Table):
    run: Text


class Requirement(Table):
    plan: bool = False
    file: Files | None = None
    minutes: Annotated[float, Field(gt=0)] | None = None
    contains: Text | None = None
    carry_over: bool = False
    read: Annotated[tuple[Files | Output, ...], OneOrMore] = ()
    called: ToolNames | None = None

    @property
    def listed(self) -> list[FileGlobs]:
        return [entry for entry in self.read if isinstance(entry, FileGlobs)]

    @property
    def outputs(self) -> list[Output]:
        return [entry for entry in self.read if isinstance(entry, Output)]

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: object) -> object:
        return {"plan": True} if str(value).lower() == "plan" else value

    @model_validator(mode="after")
    def _is_of_one_sort(self) -> Self:
        self._needs_one_of("plan", "file", "read", "called")
        self._only_with("file", self.file, "minutes", "contains", "carry_over")
        return self


class FieldRule(Table):
    type: Annotated[Literal["text", "number", "boolean", "list", "table"], AnyCase] | None = None
    required: bool = False
    min: float | None = None
    max: float | None = None
    one_of: tuple[Any, ...] = ()
    regex: Expression | None = None

    @model_validator(mode="after")
    def _bounds_a_number(self) -> Self:
        self._only_with('type = "number"', self.type == "number", "min", "max")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self


class Policy(Table):
    servers: Annotated[
        tuple[Annotated[str, StringConstraints(pattern=r"^[a-z0-9-]+$")], ...], OneOrMore
    ] = ()
    enforce_on: Text
    fetch_with: Text
    argument: Text = "url"
    folder: Text
    document: Text = "policy.md"
    advice: Annotated[tuple[Text, ...], OneOrMore] = ()
    tags: Text = "tags"
    metadata: str = ""


class Expectation:
    def __init__(self, source: object) -> None:
        self.source = str(source)
        test, colon, operand = self.source.partition(":")
        self.test, self.operand = test.strip().lower(), operand.strip()
        if self.test not in (("contains", "equals", "regex") if colon else ("empty", "not_empty")):
            raise ValueError("must be empty, not_empty, contains:TEXT, equals:TEXT or regex:TEXT")
        self.pattern = expression(self.operand) if self.test == "regex" else None


class Check(Table):
    name: Text | None = None
    optional: bool = False
    critical: bool = True

    run: Text | None = None
    expect: Annotated[Expectation, PlainValidator(Expectation)] | None = None
    timeout: Annotated[float, Field(gt=0, le=300)] = 30
    heal: Text | None = None
    suggest: bool = False

    guard: Text | None = None

    builtin: Annotated[Builtin, AnyCase] | None = None
    root: Text = "."
    entries: tuple[Text, ...] = ()
    files: Files | None = None
    keywords: dict[str, tuple[Text, ...]] = Field(default_factory=dict)
    ignore: FilesAtAnyDepth | None = None

    @model_validator(mode="after")
    def _is_of_one_sort(self) -> Self:
        self._needs_one_of("run", "builtin", "guard")
        self._only_with("run", self.run, "expect", "timeout", "heal", "suggest")
        self._only_with("run or builtin", not self.guard, "name", "optional", "critical")
        self._only_with("doctor or layout", self.builtin in ("doctor", "layout"), "root")
        takes_files = self.builtin in ("backlog", "scatter", "setup")
        self._only_with("backlog, scatter or setup", takes_files, "files")
        self._only_with("layout", self.builtin == "layout", "entries")
        self._only_with("scatter", self.builtin == "scatter", "keywords")
        self._only_with("clean", self.builtin == "clean", "ignore")
        if self.builtin == "layout" and not self.entries:
            raise ValueError("layout needs entries")
        if self.builtin == "scatter" and not self.files:
            raise ValueError("scatter needs files")
        if self.suggest and not (self.expect and self.expect.test == "equals"):
            raise ValueError('suggest needs expect = "equals:…"')
        return self

    @property
    def title(self) -> str:
        return self.name or self.run or self.builtin or ""


class GuardDefinition(Table):
    kind: Literal["match", "require", "validate", "check"]
    on: Annotated[tuple[Annotated[EventName, AnyCase], ...], OneOrMore] = ()
    enabled: bool = True
    description: str = ""
    announce: bool = False
    level: Strictness | None = None
    level_env: Text | None = None
    level_file: Text | None = None
    when: Annotated[tuple[Condition, ...], OneOrMore] = ()
    unless: Annotated[tuple[Condition, ...], OneOrMore] = ()
    text: Searched = Field(default_factory=Searched)
    message: str = ""
    once: Annotated[Literal["turn", "session", "project"], AnyCase] | None = None
    escalate: Escalation | None = None
    retries: Annotated[StrictInt, Field(ge=0)] = MAX_RETRIES

    any: Annotated[tuple[Requirement, ...], OneOrMore] = ()
    fields: dict[str, FieldRule] = Field(default_factory=dict)
    policy: Policy | None = None
    checks: Annotated[tuple[Check, ...], OneOrMore] = ()
    report_to: Text | None = None
    remind: Text | None = None

    @property
    def events(self) -> tuple[EventName, ...]:
        if self.on:
            return self.on
        if self.kind in ("require", "validate") or any(c.is_about_a_call for c in self.when):
            return ("before",)
        return ("prompt",) if self.kind == "match" else ("manual",)

    @property
    def can_enforce(self) -> bool:
        return "before" in self.events or "stop" in self.events

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.when + self.unless

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        self._only_with('kind = "require"', self.kind == "require", "any")
        self._only_with('kind = "validate"', self.kind == "validate", "fields", "policy")
        self._only_with('kind = "check"', self.kind == "check", "checks", "report_to", "remind")
        if self.kind == "match" and not self.message.strip():
            raise ValueError("a match guard needs message")
        if self.kind == "require" and not self.any:
            raise ValueError("a require guard needs a requirement in any")
        if self.kind == "validate" and not (self.fields or self.policy):
            raise ValueError("a validate guard needs fields")
        if self.kind == "check" and "checks" not in self.model_fields_set:
            raise ValueError("a check guard needs checks")
        return self

    @model_validator(mode="after")
    def _can_fire(self) -> Self:
        sees_calls = bool(CALL_EVENTS.intersection(self.events))
        if not sees_calls and any(condition.is_about_a_call for condition in self.conditions):
            raise ValueError('tool, command and path need on = "before" or "after"')
        if not sees_calls and self.kind == "validate":
            raise ValueError('a validate guard needs on = "before" or "after"')
        if "manual" in self.events and self.kind != "check":
            raise ValueError('on = "manual" goes only with kind = "check"')
        if any(condition.queue for condition in self.unless):
            raise ValueError("queue goes only in when")
        return self

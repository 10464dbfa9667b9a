"""The sorts of value that a guard's keys take. Patterns are compiled as they are read."""

from collections.abc import Callable
from typing import Annotated, Any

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
from compass.guards.paths import Globs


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
Files = Annotated[Globs, _texts(Globs)]
FilesAtAnyDepth = Annotated[Globs, _texts(lambda texts: Globs(texts, any_depth=True))]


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

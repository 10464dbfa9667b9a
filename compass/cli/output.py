"""Printing for commands. Outside text stays text."""

import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any

import typer

from compass.base.text import printable

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]


def say(text: str = "") -> None:
    print(printable(text))


def warn(text: str) -> None:
    with suppress(OSError):
        sys.stdout.flush()  # in one pipe, a warning stays after the lines that it follows
    print(f"compass: {printable(text)}", file=sys.stderr)


def say_json(fields: Mapping[str, Any]) -> None:
    print(json.dumps(fields))


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]

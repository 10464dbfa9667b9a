"""Printing for commands. Outside text stays text."""

import json
import sys
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from compass.text import printable

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]


def say(text: str = "") -> None:
    print(printable(text))


def warn(text: str) -> None:
    print(f"compass: {printable(text)}", file=sys.stderr)


def say_json(fields: Mapping[str, Any]) -> None:
    print(json.dumps(fields))


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"

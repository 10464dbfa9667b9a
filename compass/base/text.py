"""Text from outside: reading it, and making it safe and short enough to show."""

import os
import re

# C0 and C1 controls but tab and newline, direction overrides, and halves of surrogate pairs.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def decoded(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")


def read_text(path: str | os.PathLike[str], most_characters: int = -1) -> str:
    """With any line ending as a newline."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(most_characters)


def printable(text: str) -> str:
    """The text without characters that a terminal would act on."""
    return _UNPRINTABLE.sub("", text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def head_and_tail(text: str, limit: int) -> str:
    """At most `limit` characters, with the middle cut out."""
    if len(text) <= limit:
        return text
    if limit <= 0:
        return ""
    tail = (limit - 1) // 2
    return text[: limit - 1 - tail] + "…" + text[len(text) - tail :]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

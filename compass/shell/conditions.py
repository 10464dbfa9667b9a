"""Whether a test holds, as far as that can be told without running anything."""

import operator
from collections.abc import Callable, Sequence

from compass.base.globs import name_matches
from compass.shell.model import is_known

Truth = bool | None  # None where only running the script would tell
Ask = Callable[[str, str], Truth]  # about a file or a variable, as in `-f name`

_MOST_WORDS = 30
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}


def negated(truth: Truth) -> Truth:
    return None if truth is None else not truth


def both(left: Truth, right: Truth) -> Truth:
    return False if right is False else left and right


def fits_any(value: str, patterns: Sequence[str]) -> Truth:
    if "*" in patterns:
        return True
    if "*" in value or not all(map(is_known, [value, *patterns])):
        return None
    return any(name_matches(pattern, value) for pattern in patterns)


def outcome_of_test(words: list[str], ask: Ask) -> Truth:
    """The words are those between `[` and `]`."""
    if len(words) > _MOST_WORDS or "(" in words:
        return None
    joint = next((each for each in ("-o", "-a") if each in words[2:-2]), None)
    if joint is None:
        return _single_test(words, ask)
    at = words.index(joint, 2)
    left, right = outcome_of_test(words[:at], ask), outcome_of_test(words[at + 1 :], ask)
    return both(left, right) if joint == "-a" else negated(both(negated(left), negated(right)))


def _single_test(words: list[str], ask: Ask) -> Truth:
    match words:
        case "!", *rest:
            return negated(_single_test(rest, ask))
        case [] | [_] if is_known("".join(words)):  # an empty, unquoted variable leaves no word
            return any(words)
        case "-z" | "-n" as sign, text if is_known(text):
            return bool(text) == (sign == "-n")
        case "-e" | "-f" | "-d" | "-s" | "-v" as sign, text if text and is_known(text):
            return ask(sign, text)
        case *left, "=" | "==" | "!=" as sign, right if len(left) < 2:
            fits = fits_any("".join(left), [right])
            return negated(fits) if sign == "!=" else fits
        case left, sign, right:
            return _compared(left, sign, right)
    return None


def _compared(left: str, sign: str, right: str) -> Truth:
    if sign == "=~":  # only a choice of plain words is kept in a test
        return fits_any(left, right.split("|"))
    try:
        return _COMPARISONS[sign](int(left), int(right))
    except (KeyError, ValueError):
        return None

"""Which of a project's settings may apply before the user trusts them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from compass.config.environment import LEVEL_SUFFIX
from compass.config.keys import Key

LOOSENS = "loosens the gate"
SENDS_MORE = "widens what is sent"
SPENDS_MORE = "spends more on the model"
CHANGES_COST = "changes who judges, or what that costs"
RECORDS_LESS = "records less"
MOVES_FILES = "changes where Compass reads or writes"

_LEVELS = ("warn", "ask", "block")


@dataclass(frozen=True, slots=True)
class Rule:
    consequence: str
    safe_part: Callable[[Any, Any], Any]  # of the current value and the project's


def _either(current: Any, proposed: Any) -> Any:
    return proposed


def _unchanged(current: Any, proposed: Any) -> Any:
    return current


def _shorter(current: float | None, proposed: float) -> float:
    return min(math.inf if current is None else current, proposed)


def _stricter(current: str, proposed: str) -> str:
    return max(current, proposed, key=_LEVELS.index)


def _closed(current: str, proposed: str) -> str:
    return "closed" if "closed" in (current, proposed) else "open"


def _only_removals(current: list[str], proposed: list[str]) -> list[str]:
    return [item for item in proposed if item in current]


def _only_additions(current: list[str], proposed: list[str]) -> list[str]:
    return proposed + [item for item in current if item not in proposed]


_HARMLESS = Rule("", _either)
_CHANGES_EVALUATOR = Rule(CHANGES_COST, _unchanged)
_CHANGES_RECORDS = Rule("changes what is recorded", _unchanged)

# For a switch, `max` lets a project turn it on and `min` lets it turn it off.
RULES: Mapping[str, Rule] = {
    "enabled": Rule("turns the gate off", max),
    "strictness": Rule(LOOSENS, _stricter),
    "confidence_threshold": Rule(LOOSENS, max),
    "stddev_threshold": Rule(LOOSENS, min),
    "max_checks_per_turn": _CHANGES_EVALUATOR,
    "min_context_chars": Rule(LOOSENS, min),
    "context_chars_max": Rule(SENDS_MORE, min),
    "earlier_chars_max": Rule(SENDS_MORE, min),
    "error_policy": Rule(LOOSENS, _closed),
    "skip_globs": Rule(LOOSENS, _only_removals),
    "bash_write_patterns": Rule(LOOSENS, _only_additions),
    "extra_tools": Rule(LOOSENS, _only_additions),
    "storage_path": Rule(MOVES_FILES, _unchanged),
    "cooldown.seconds": Rule(LOOSENS, min),
    "transcript.prior_turn_chars_max": Rule(SENDS_MORE, min),
    "transcript.transcript_max_age_seconds": Rule(SENDS_MORE, _shorter),
    "skip_patterns.reply_to_question.enabled": Rule(LOOSENS, min),
    # An added sequence could strip "not" from the user's words.
    "sanitization.strip_sequences": Rule("changes what the model reads", _unchanged),
    "data_egress.include_file_contents": Rule(SENDS_MORE, min),
    "intervention.recheck_limit": Rule(SPENDS_MORE, min),
    "intervention.wait_seconds": Rule("keeps the agent waiting longer", min),
    "intervention.wait_unattended": _HARMLESS,
    "circuit_breaker.enabled": Rule(LOOSENS, min),
    "circuit_breaker.consecutive_failures_to_open": Rule(LOOSENS, max),
    "circuit_breaker.open_duration_seconds": Rule(LOOSENS, min),
    "evaluator": _CHANGES_EVALUATOR,
    "history": _CHANGES_RECORDS,
    "onlooker": _CHANGES_RECORDS,
    "dashboard.keys": Rule("changes what your keys do", _unchanged),
    "dashboard": _HARMLESS,
    "presets": Rule("removes some of your guards", _only_additions),
    "log.archive_days": Rule(RECORDS_LESS, max),
    "log.sample": Rule(RECORDS_LESS, min),
}
_UNLISTED = Rule("changes how Compass works", _unchanged)


def rule_for(key: Key) -> Rule:
    names = (".".join(key[:length]) for length in range(len(key), 0, -1))
    return next((RULES[name] for name in names if name in RULES), _UNLISTED)


def variable_consequence(name: str, value: str) -> str | None:
    """What a project's variable that is not a setting would do. None if it can only tighten."""
    if name.startswith("COMPASS_LEVEL_") or name.endswith(LEVEL_SUFFIX):
        return None if value.strip().lower() == "block" else "may lower a guard's level"
    return MOVES_FILES if name.endswith(("HOME", "_DIR", "_LOG")) else _UNLISTED.consequence

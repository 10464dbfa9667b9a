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
class LooseningRule:
    consequence: str
    safe_part: Callable[[Any, Any], Any]  # of the current value and the project's
    # Whoever chose it may count on less being sent, so nothing is while it waits for trust.
    stops_sending: bool = False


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


def _only_local(current: str, proposed: str) -> str:
    return proposed if proposed == "local" else current


def _only_removals(current: list[str], proposed: list[str]) -> list[str]:
    return [item for item in proposed if item in current]


def _only_additions(current: list[str], proposed: list[str]) -> list[str]:
    return proposed + [item for item in current if item not in proposed]


_HARMLESS = LooseningRule("", _either)
_CHANGES_EVALUATOR = LooseningRule(CHANGES_COST, _unchanged)
_CHANGES_RECORDS = LooseningRule("changes what is recorded", _unchanged)

# For a switch, `max` lets a project turn it on and `min` lets it turn it off.
RULES: Mapping[str, LooseningRule] = {
    "enabled": LooseningRule("turns the gate off", max, stops_sending=True),
    "strictness": LooseningRule(LOOSENS, _stricter),
    "confidence_threshold": LooseningRule(LOOSENS, max),
    "stddev_threshold": LooseningRule(LOOSENS, min),
    "flag_threshold": _CHANGES_EVALUATOR,  # a higher one takes more samples
    "review.tell_below": LooseningRule("tells you less", max),
    "review": LooseningRule(SENDS_MORE, min),
    "undo": LooseningRule("changes what can be undone", _unchanged),
    "intervention.notify_command": LooseningRule("runs a command", _unchanged),
    "max_checks_per_turn": _CHANGES_EVALUATOR,
    "min_context_chars": LooseningRule(LOOSENS, min),
    "context_chars_max": LooseningRule(SENDS_MORE, min),
    "earlier_chars_max": LooseningRule(SENDS_MORE, min),
    "error_policy": LooseningRule(LOOSENS, _closed),
    "skip_globs": LooseningRule(LOOSENS, _only_removals),
    "bash_write_patterns": LooseningRule(LOOSENS, _only_additions),
    "extra_tools": LooseningRule(LOOSENS, _only_additions),
    "storage_path": LooseningRule(MOVES_FILES, _unchanged),
    "cooldown.seconds": LooseningRule(LOOSENS, min),
    "transcript.prior_turn_chars_max": LooseningRule(SENDS_MORE, min),
    "transcript.transcript_max_age_seconds": LooseningRule(SENDS_MORE, _shorter),
    "skip_patterns.reply_to_question.enabled": LooseningRule(LOOSENS, min),
    # An added sequence could strip "not" from the user's words.
    "sanitization.strip_sequences": LooseningRule(
        "changes what the model reads", _unchanged, stops_sending=True
    ),
    "data_egress.include_file_contents": LooseningRule(SENDS_MORE, min),
    "intervention.recheck_limit": LooseningRule(SPENDS_MORE, min),
    "intervention.wait_seconds": LooseningRule("keeps the agent waiting longer", min),
    "intervention.wait_unattended": _HARMLESS,
    "circuit_breaker.enabled": LooseningRule(LOOSENS, min),
    "circuit_breaker.consecutive_failures_to_open": LooseningRule(LOOSENS, max),
    "circuit_breaker.open_duration_seconds": LooseningRule(LOOSENS, min),
    "evaluator.backend": LooseningRule(CHANGES_COST, _only_local, stops_sending=True),
    "evaluator.base_url": LooseningRule(CHANGES_COST, _unchanged, stops_sending=True),
    "evaluator": _CHANGES_EVALUATOR,
    "history": _CHANGES_RECORDS,
    "onlooker": _CHANGES_RECORDS,
    "dashboard.keys": LooseningRule("changes what your keys do", _unchanged),
    "dashboard": _HARMLESS,
    "presets": LooseningRule("removes some of your guards", _only_additions),
    "log.archive_days": LooseningRule(RECORDS_LESS, max),
    "log.sample": LooseningRule(RECORDS_LESS, min),
}
_UNLISTED = LooseningRule("changes how Compass works", _unchanged)


def rule_for(key: Key) -> LooseningRule:
    names = (".".join(key[:length]) for length in range(len(key), 0, -1))
    return next((RULES[name] for name in names if name in RULES), _UNLISTED)


def variable_consequence(name: str, value: str) -> str | None:
    """What a project's variable that is not a setting would do. None if it can only tighten."""
    if name.startswith("COMPASS_LEVEL_") or name.endswith(LEVEL_SUFFIX):
        return None if value.strip().lower() == "block" else "may lower a guard's level"
    return MOVES_FILES if name.endswith(("HOME", "_DIR", "_LOG")) else _UNLISTED.consequence

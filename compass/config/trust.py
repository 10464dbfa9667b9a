"""What a project may set before the user trusts it, and what they have accepted, value by value."""

import hashlib
import json
import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compass.base.files import locked, private_folder, write_atomically
from compass.base.git import in_main_worktree
from compass.config.environment import LEVEL_SUFFIX
from compass.config.keys import Key
from compass.config.model import Config

FORMAT_VERSION = 1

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


def grant_for(key: Key, value: Any) -> str:
    """Stands for exactly this value of this key, so that any change asks again."""
    return hashlib.sha256(
        json.dumps([key, value], sort_keys=True, default=str).encode()
    ).hexdigest()


def trust_files(state_folder: Path, project: str) -> list[Path]:
    """The project's record. For a worktree that is the main tree's, and then any of its own."""
    folders = dict.fromkeys([in_main_worktree(project), os.path.realpath(project)])
    names = (hashlib.sha256(os.fsencode(folder)).hexdigest()[:16] for folder in folders)
    return [state_folder / "trust" / f"{name}.json" for name in names]


def read_grants(paths: Iterable[Path]) -> frozenset[str]:
    return frozenset(grant for path in paths for grant in _grants_in(path))


def _grants_in(path: Path) -> frozenset[str]:
    """A damaged record trusts nothing, and `compass trust` writes a new one."""
    try:
        return frozenset(json.loads(path.read_bytes())["grants"])
    except (OSError, ValueError, LookupError, TypeError):
        return frozenset()


def grants_of(config: Config) -> frozenset[str]:
    return read_grants(trust_files(config.state_folder, config.project))


def accept(config: Config) -> None:
    """Trust what the project asked for when `config` was loaded, and nothing older."""
    asked = {request.grant for request in config.requests}
    # A worktree's branch may ask for other values than the main tree, which keeps its own.
    in_worktree = len(trust_files(config.state_folder, config.project)) > 1
    change_grants(config, add=asked, keep=in_worktree)


def revoke(config: Config) -> None:
    change_grants(config, keep=False)


def change_grants(
    config: Config, *, add: Iterable[str] = (), remove: Iterable[str] = (), keep: bool = True
) -> None:
    path, *own = trust_files(config.state_folder, config.project)
    private_folder(config.state_folder)
    with locked(private_folder(path.parent) / "lock"):
        kept = read_grants([path, *own]).difference(remove) if keep else frozenset()
        grants = sorted(kept.union(add))
        record = {
            "version": FORMAT_VERSION,
            "project": in_main_worktree(config.project),
            "grants": grants,
        }
        write_atomically(path, json.dumps(record, indent=2) + "\n")
        for merged in own:
            merged.unlink(missing_ok=True)

"""How the dashboard words times, verdicts and past checks."""

import os
import re
import time

from textual.content import Content

from compass.model.effect import describe_name
from compass.model.verdict import Check, Concern, Standing, Verdict
from compass.tui.widgets.text import literal

FLAG = "⚑"
RELEASES = ("proceed", "clarify", "always", "warned")  # a hold that ended so went ahead

_EMPTIED_TEXT = re.compile(r"\$\(cat <<[-\w'\"]{1,40}\s{1,40}\)")

CONCERNS: dict[Concern, str] = {
    "scope": "Outside the request",
    "target": "Unclear target",
    "context": "Not enough context",
    "destructive": "Destructive",
    "none": "",
}

RESOLUTIONS = {
    "proceed": "overridden",
    "cancel": "cancelled",
    "clarify": "clarified",
    "redirect": "redirected",
    "always": "always",
    "never": "never",
    "superseded": "superseded",
    "expired": "expired",
    "warned": "warned",
}
_STANDINGS: dict[Standing, tuple[str, str]] = {
    "hold": ("▲", "$text-warning"),
    "flag": (FLAG, "$text-warning"),
    "pass": ("●", "$text-success"),
    "skip": ("○", "$text-muted"),
    "unchecked": ("◌", "$text-muted"),
}


def standing_label(standing: Standing) -> Content:
    sign, style = _STANDINGS[standing]
    return literal(f"{sign} {standing}", style)


def resolution_word(check: Check) -> str:
    return RESOLUTIONS.get(check.resolution or "", check.resolution or "")


def without_emptied_text(command: str) -> str:
    """The history keeps no inline text, which leaves a commit's message as `$(cat <<EOF )`."""
    return _EMPTIED_TEXT.sub("…", command)


def written(check: Check) -> str:
    """The command, or else the act in plain words."""
    target = describe_name(check.target)
    is_path = target == check.target
    command = without_emptied_text(check.command)
    return command or (f"{check.operation} {target}".strip() if is_path else target)


def project_name(project: str) -> str:
    return os.path.basename(project) or project


def when(moment: float, now: float) -> str:
    """The time of day for today, and otherwise the date. Always six cells."""
    then = time.localtime(moment)
    today = then[:3] == time.localtime(now)[:3]
    return time.strftime(" %H:%M" if today else "%e %b", then)


def other_facts(verdict: Verdict) -> tuple[str, ...]:
    """The evidence, less what the rationale has said."""
    return tuple(fact for fact in verdict.facts if fact != verdict.rationale)


def sample_lines(verdict: Verdict) -> tuple[str, ...]:
    """Each rationale once, after the scores of the samples that gave it."""
    scores: dict[str, list[str]] = {}
    for sample in verdict.samples:
        scores.setdefault(sample.rationale, []).append(f"{sample.score:.2f}")
    if list(scores) == [verdict.rationale]:
        return (" ".join(scores[verdict.rationale]),)
    return tuple(" ".join([*each, rationale]) for rationale, each in scores.items())


def ago(seconds: float) -> str:
    """An age in at most three characters or so: `now`, `40s`, `12m`, `3h`, `2d`."""
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{int(seconds // length)}{unit}"
    return f"{int(seconds // 10) * 10}s" if seconds >= 10 else "now"


def countdown(seconds: float) -> str:
    minutes, rest = divmod(max(0, round(seconds)), 60)
    return f"{minutes}:{rest:02}"

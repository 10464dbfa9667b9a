"""The filters on offer, and the row of labels that shows them."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

from textual.content import Content

from compass.base.text import one_line
from compass.model.verdict import UNCHECKED, Check, Outcome, Standing, reason_words
from compass.store.database import Database
from compass.store.history.search import Filter
from compass.store.history.statistics import Statistics
from compass.store.history.table import History
from compass.tui.widgets.bars import Bar
from compass.tui.widgets.dialogs import Choice
from compass.tui.widgets.text import clickable, fitted, literal
from compass.tui.words import RESOLUTIONS, project_name, when

MOST_COUNTED = 10_000
_IN_DOUBT = "holds and flags"
# Each as an outcome, and whether it is flagged. An objection behind the agent is a flagged hold.
_STANDINGS: dict[Standing, tuple[Outcome | None, bool]] = {
    "hold": ("hold", False),
    "flag": (None, True),
    "pass": ("pass", False),
    "skip": ("skip", False),
}
_FIELDS: dict[str, tuple[str, ...]] = {
    "time": ("since", "until"),
    "answer": ("resolution", "mark"),
    "outcome": ("outcome", "flagged"),
}


@dataclass(frozen=True, slots=True)
class Choices:
    """What each filter can be set to. A choice's value is the whole new filter."""

    database: Database
    current: Filter
    selected: Check | None
    now: float
    agents: Mapping[str, str]

    def of(self, name: str) -> list[Choice[Filter]]:
        return [Choice(f"Any {name}", without(self.current, name)), *getattr(self, f"_{name}")()]

    def _project(self) -> Iterator[Choice[Filter]]:
        for project, count in Statistics(self.database).projects(self.current.source).items():
            yield Choice(project, replace(self.current, project=project), f"{count:,}")

    def _session(self) -> Iterator[Choice[Filter]]:
        latest = History(self.database).recent_sessions(without(self.current, "session"))
        if selected := self.selected:
            latest = [selected, *(c for c in latest if c.session_id != selected.session_id)]
        for check in latest:
            label = f"{check.session_id:8.8}  {project_name(check.project)}  {check.request:.80}"
            note = "selected" if check is selected else when(check.at, self.now)
            yield Choice(label, replace(self.current, session=check.session_id), note)

    def _outcome(self) -> Iterator[Choice[Filter]]:
        any_outcome, counts = without(self.current, "outcome"), self._standing_counts()
        in_doubt = f"{counts['hold'] + counts['flag']:,}"
        yield Choice(_IN_DOUBT, replace(any_outcome, in_doubt=True), in_doubt)
        for name, (outcome, flagged) in _STANDINGS.items():
            wanted = replace(any_outcome, outcome=outcome, flagged=flagged)
            yield Choice(name, wanted, f"{counts[name]:,}")
        yield Choice(UNCHECKED, replace(any_outcome, reason=UNCHECKED), f"{counts[UNCHECKED]:,}")

    def _standing_counts(self) -> dict[str, int]:
        source, project = self.current.source, self.current.project
        statistics = Statistics(self.database)
        totals = statistics.totals(source, project)
        flagged_skips = Filter(source, project=project, outcome="skip", flagged=True)
        skips = statistics.outcomes(source, project).get("skip", 0)
        skips -= History(self.database).count(flagged_skips, MOST_COUNTED)
        return {
            "hold": totals.holds,
            "flag": totals.flags,
            "pass": totals.checks - totals.holds - totals.flags - skips,
            "skip": skips,
            UNCHECKED: statistics.reasons(source, project).get(UNCHECKED, 0),
        }

    def _agent(self) -> Iterator[Choice[Filter]]:
        for name, title in self.agents.items():
            yield Choice(title, replace(self.current, agent=name))

    def _reason(self) -> Iterator[Choice[Filter]]:
        counts = Statistics(self.database).reasons(self.current.source, self.current.project)
        for reason, count in counts.items():
            wanted = replace(self.current, reason=reason, in_doubt=False)
            yield Choice(reason_words(reason), wanted, f"{count:,}")

    def _time(self) -> Iterator[Choice[Filter]]:
        today, any_time = date.fromtimestamp(self.now), without(self.current, "time")
        yield Choice("The last hour", replace(any_time, since=self.now - 3600))
        for days in (7, 30):
            since = _midnight(today - timedelta(days - 1))
            yield Choice(f"The last {days} days", replace(any_time, since=since))
        by_day = Statistics(self.database).days(self.current.source, self.current.project)
        for day, totals in reversed(by_day.items()):
            label = "Today" if day == today else f"{day:%a %e %b %Y}"
            yield Choice(label, on_day(any_time, day), f"{totals.checks:,}")

    def _answer(self) -> Iterator[Choice[Filter]]:
        any_answer = without(self.current, "answer")
        for resolution, word in RESOLUTIONS.items():
            yield Choice(word, replace(any_answer, resolution=resolution))
        for mark in ("right", "wrong"):
            yield Choice(f"marked {mark}", replace(any_answer, mark=mark))


def without(filter: Filter, name: str) -> Filter:
    fields = _FIELDS.get(name, (name,))
    if name == "outcome" and filter.reason == UNCHECKED:
        fields += ("reason",)
    if name == "outcome":
        filter = replace(filter, in_doubt=False)
    return replace(filter, **dict.fromkeys(fields))  # type: ignore[arg-type]


def on_day(filter: Filter, day: date) -> Filter:
    return replace(filter, since=_midnight(day), until=_midnight(day + timedelta(1)))


def set_values(filter: Filter) -> dict[str, str]:
    """Each filter's value in a few words, or else nothing."""
    answer = (
        f"marked {filter.mark}" if filter.mark else RESOLUTIONS.get(filter.resolution or "", "")
    )
    is_unchecked = filter.reason == UNCHECKED
    return {
        "project": project_name(filter.project or ""),
        "session": one_line(filter.session or "")[:8],
        "outcome": UNCHECKED if is_unchecked else _outcome_word(filter),
        "reason": "" if is_unchecked else reason_words(filter.reason or ""),
        "time": _period(filter),
        "answer": answer,
        "agent": filter.agent or "",
    }


def _outcome_word(filter: Filter) -> str:
    return "flag" if filter.flagged else filter.outcome or _IN_DOUBT * filter.in_doubt


def _period(filter: Filter) -> str:
    # Not "today" or "the last hour", which a dashboard that stays open would outlive.
    if filter.since is None:
        return ""
    start = time.localtime(filter.since)
    day = f"{start.tm_mday} {time.strftime('%b', start)}"
    if filter.until is not None:
        return day
    return f"since {time.strftime('%H:%M', start) if start.tm_hour or start.tm_min else day}"


def _midnight(day: date) -> float:
    return datetime(day.year, day.month, day.day).timestamp()


class FilterBar(Bar):
    _filter = Filter()
    _has_agents = False

    def show(self, filter: Filter, *, has_agents: bool) -> None:
        if (filter, has_agents) != (self._filter, self._has_agents):
            self._filter, self._has_agents = filter, has_agents
            self.refresh(layout=True)

    def get_content_height(self, _container: object, _viewport: object, width: int) -> int:
        return len(self._lines(width))

    def render(self) -> Content:
        return Content("\n").join(self._lines(self.size.width))

    def _lines(self, width: int) -> list[Content]:
        lines = [Content()]
        for label, action in self._labels():
            label = clickable(label, f"screen.{action}")
            if lines[-1] and lines[-1].cell_length + 1 + label.cell_length > width:
                lines.append(Content())
            lines[-1] += (Content(" ") if lines[-1] else Content()) + label
        return lines

    def _labels(self) -> Iterator[tuple[Content, str]]:
        chosen = "bold reverse $text-primary"
        if self._filter.source == "live":
            yield literal("Live⇄", "$text-muted"), "switch_source"
        else:
            yield literal(" Replayed⇄ ", chosen), "switch_source"
        for name, value in set_values(self._filter).items():
            if value:
                yield fitted(value, 24).pad(1, 1).stylize(chosen), f"filter('{name}')"
                yield literal("×", "$text-primary"), f"unfilter('{name}')"
            elif name != "agent" or self._has_agents:
                yield literal(f"{name.capitalize()}▾", "$text-muted"), f"filter('{name}')"

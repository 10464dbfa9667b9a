"""A hold, a flag and the empty inbox, each laid out for a width."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from textual.content import Content

from compass.base.secrets import mask_secrets
from compass.base.text import counted, head_and_tail, one_line
from compass.holds import messages
from compass.model.effect import describe_target
from compass.model.hold import Hold
from compass.model.impact import LOSING, Intake, Losses
from compass.model.turn import Turn
from compass.model.verdict import THRESHOLD_REASONS, Verdict, reason_words, why
from compass.session.health import Health
from compass.tui.inbox.items import Flag
from compass.tui.turns.receipt import act_rows
from compass.tui.widgets.code import command_content, titled_diff
from compass.tui.widgets.text import (
    BLANK,
    LABEL_WIDTH,
    Row,
    bullets,
    field,
    gauge,
    hanging,
    label,
    literal,
    paragraph,
    score_style,
)
from compass.tui.words import CONCERNS, other_facts, sample_lines

MAX_READINGS = 9  # one digit each
BRIEF_ROWS = 4
CHANGE_IN_VIEW = 4  # rows, its rule included
SHORT_REQUEST = 80  # below this, it seldom makes sense without the message that it answers
OPEN = "screen.expand"


def readings_of(hold: Hold) -> tuple[str, ...]:
    """Words that failed their re-check come first, so that nobody types them twice."""
    verdict = hold.current_verdict
    if verdict.outcome != "hold":
        return ()
    own = [recheck.text for recheck in hold.state.rechecks[-1:] if not hold.is_rechecking]
    return tuple(dict.fromkeys([*own, *verdict.readings]))[:MAX_READINGS]


@dataclass(frozen=True, slots=True)
class HoldCard:
    """Each thing once. Its footer has the score, and whether undo could take the write back."""

    hold: Hold
    height: int
    is_undone: bool  # the earlier write, since the hold was made

    def rows(self, width: int) -> Iterator[Row]:
        """The longest fields are cut until the change shows without scrolling."""
        change = _change(self.hold, width, self.is_undone, True)
        opening = list(islice(change, CHANGE_IN_VIEW))
        readings = list(_readings(self.hold, width))
        fields = [rows for rows in map(list, self._grounds(width)) if rows]
        room = self.height - len(opening) - len(readings)
        return chain(_shortened(fields, room, width), readings, opening, change)

    def footer(self, width: int) -> Iterator[Row]:
        hold = self.hold
        yield from _first(list(_undo(hold, width)), 2, width)
        yield from score_rows(
            hold.current_verdict, hold.confidence_threshold, hold.stddev_threshold, width
        )

    def _grounds(self, width: int) -> Iterator[Iterable[Row]]:
        hold = self.hold
        yield _why(hold, width)
        yield from _exchange(hold, width)
        yield _rechecks(hold, width)
        yield _limits(hold, width, said=f"{hold.current_verdict.rationale} {hold.request}")
        yield field("Waiting", width, hold.what if hold.earlier else "")
        yield bullets("Also", width, _measured(hold))
        yield _targets(hold, width) if len(hold.title) > width - 4 else ()


def hold_in_full(hold: Hold, width: int) -> Iterator[Row]:
    verdict, before = hold.current_verdict, hold.conversation.agent_before
    yield from _why(hold, width)
    yield from field(
        "Agent", width, literal(before.text if before else hold.question, "$text-muted")
    )
    yield from field("You", width, literal(hold.request, "bold"))
    yield from _rechecks(hold, width)
    yield from _limits(hold, width, said="")
    yield from _targets(hold, width)
    yield from _undo(hold, width)
    yield from score_rows(verdict, hold.confidence_threshold, hold.stddev_threshold, width)
    yield from bullets("Samples", width, sample_lines(verdict))
    yield from field("Judge", width, verdict.backend or "")
    facts = (*hold.impact.facts(), *hold.impact.consequences, *other_facts(verdict))
    yield from bullets("Evidence", width, dict.fromkeys(facts))
    yield from _change(hold, width, False, False)


def _shortened(fields: list[list[Row]], room: int, width: int) -> Iterator[Row]:
    """Rows are taken from the longest field first, and the first field keeps one more."""
    kept = [min(len(rows), BRIEF_ROWS + 2 * (index == 0)) for index, rows in enumerate(fields)]
    while sum(kept) > room:
        longest = max(reversed(range(len(kept))), key=lambda i: kept[i] - (i == 0))
        if kept[longest] - (longest == 0) <= 1:
            break
        kept[longest] -= 1
    for rows, count in zip(fields, kept, strict=True):
        yield from _first(rows, count, width)


def _first(rows: list[Row], count: int, width: int) -> list[Row]:
    if count >= len(rows):
        return rows
    last = rows[count - 1].content.rstrip().truncate(width - 1)
    return [*rows[: count - 1], Row(last + literal("…", "$text-muted"), OPEN)]


def _why(hold: Hold, width: int) -> Iterator[Row]:
    verdict = hold.current_verdict
    if hold.guards:
        lead = f"The guard {', '.join(hold.guards)} asks you"
    elif verdict.outcome != "hold":
        lead = "Passed its re-check"
    elif verdict.reason in THRESHOLD_REASONS:
        lead = CONCERNS[verdict.concern] or "In doubt"
    else:
        words = reason_words(verdict.reason)
        lead = words[:1].upper() + words[1:]
    if not verdict.rationale.startswith(f"{lead} "):
        lead += ". "
    rest = verdict.rationale.removeprefix(lead)
    return field("Why", width, literal(lead, "bold $text-warning") + literal(rest))


def _exchange(hold: Hold, width: int) -> Iterator[Iterable[Row]]:
    """A short reply comes with what it answers."""
    request, before = hold.request, hold.conversation.agent_before
    if hold.question:
        if request != hold.reply:  # the reply came within the turn
            yield said(request.removesuffix(hold.reply), width)
        yield field("Asked", width, one_line(hold.question))
        request = hold.reply
    elif before and len(request) < SHORT_REQUEST:
        text, room = one_line(before.text), 2 * (width - LABEL_WIDTH) - 12
        text = text if len(text) <= room else "…" + text[-room:]
        yield field("Agent", width, literal(text, "$text-muted"))
    yield said(request, width)


def said(words: str, width: int) -> Iterator[Row]:
    words = " ⏎ ".join(filter(None, map(one_line, head_and_tail(words, 2000).splitlines())))
    return field("You", width, literal(words, "bold") or literal("nothing yet", "$text-muted"))


def _rechecks(hold: Hold, width: int) -> Iterator[Row]:
    def score(verdict: Verdict) -> Content:
        if verdict.score is None:
            return literal("no score", "$text-muted")
        return literal(
            f"{verdict.score:.2f}", score_style(verdict.score, hold.confidence_threshold)
        )

    before, offered = hold.verdict, readings_of(hold) if hold.awaits_answer else ()
    for recheck in hold.state.rechecks:
        if recheck.text not in offered:
            yield from field("You add", width, literal(recheck.text, "italic"))
        if after := recheck.verdict:
            outcome = "  still held" if after.outcome == "hold" else "  released"
            yield from field("Re-check", width, score(before) + " → " + score(after) + outcome)
            before = after
        elif not hold.is_rechecking:
            yield from field("Re-check", width, literal("did not finish", "$text-muted"))


def _limits(hold: Hold, width: int, said: str) -> Iterator[Row]:
    for limit in hold.broken_limits:
        source, text = hold.workspace.shorten(limit.source), one_line(limit.text)
        if text[:30] not in one_line(said):
            lead = literal(f"{source or 'you said'}: ", "$text-muted")
            yield from field("Rule", width, lead + literal(f"“{text}”", "$text-warning"))
        elif source not in said:
            yield from field("Rule", width, literal(f"in {source}", "$text-muted"))


def _measured(hold: Hold) -> list[str]:
    """Whose work it takes, and what it pushes. What the user would lose has a list of its own."""
    intake = hold.impact.intake
    lost = tuple(each for each in intake.of_user if each.verb in LOSING) if intake else ()
    facts = set(hold.impact.facts()) - set(Intake(lost).facts())
    return [fact for fact in messages.new_facts(hold) if fact in facts]


def _targets(hold: Hold, width: int) -> Iterator[Row]:
    lines = (mask_secrets(describe_target(each, hold.workspace)) for each in hold.effect.targets)
    return field("Would", width, *dict.fromkeys(lines))


def _readings(hold: Hold, width: int) -> Iterator[Row]:
    if not hold.awaits_answer or hold.is_rechecking:
        return
    for number, reading in enumerate(readings_of(hold), 1):
        key = literal(f" {number} ", "bold reverse $text-primary")
        text = literal(head_and_tail(one_line(reading), 200), "$text-primary")
        name = label("Meant?" if number == 1 else "")
        yield from hanging(name + key + " ", text, width, f"screen.click_reading({number})")


def _undo(hold: Hold, width: int) -> Iterator[Row]:
    style = "$text-success" if hold.undo == "all" else "$text-error"
    words = messages.undo_line(hold).removeprefix("Undo ").removeprefix("`compass undo` ")
    return field("Undo", width, literal(words, style))


def score_rows(verdict: Verdict, least: float, widest: float, width: int) -> Iterator[Row]:
    if verdict.score is None:
        return
    figures = literal(f" needs {least:.2f}", "$text-muted")
    if verdict.stddev is not None and verdict.stddev > widest:
        figures += literal(f" · spread {verdict.stddev:.2f} > {widest:.2f}", "bold $text-error")
    elif verdict.stddev is not None:
        figures += literal(f" · spread {verdict.stddev:.2f}", "$text-muted")
    score = literal(f"{verdict.score:.2f} ", f"bold {score_style(verdict.score, least)}")
    room = min(24, width - LABEL_WIDTH - score.cell_length - figures.cell_length)
    yield Row(label("Score") + score + gauge(verdict.score, least, room) + figures, OPEN)


def _losses(hold: Hold, width: int) -> Iterator[Row]:
    losses = hold.impact.losses
    if losses is None:
        return
    names = dict.fromkeys((*losses.listed_unrecoverable, *losses.listed))
    if losses.files == 1 and losses.complete and any(name in hold.title for name in names):
        return
    states = dict.fromkeys(losses.listed_unrecoverable, "  not in git")
    states |= dict.fromkeys(losses.listed_changed, "  uncommitted changes")
    lines = [
        literal(one_line(name)) + literal(states.get(name, ""), "$text-error") for name in names
    ]
    if losses.files > len(names) or not losses.complete:
        lines.append(literal(_total(losses), "italic"))
    yield from field("Loses", width, *lines)


def _total(losses: Losses) -> str:
    if not losses.files:
        return "not counted"
    return f"{'' if losses.complete else 'at least '}{counted(losses.files, 'file')} in all"


def _change(hold: Hold, width: int, is_undone: bool, is_brief: bool) -> Iterator[Row]:
    call, path = hold.call, next(iter(hold.targets), "")
    if earlier := hold.earlier:
        yield from field("Ran", width, command_content(earlier.command))
        yield from field("Note", width, literal("undone" if is_undone else "", "$text-success"))
        yield from titled_diff(
            "Changed", earlier.diff, earlier.description, width, is_brief=is_brief
        )
    yield from field("Command", width, command_content(call.command))
    yield from _losses(hold, width)
    if not (call.command or call.edits):  # such as an MCP tool's
        lines = (f"{name}: {value}" for name, value in call.arguments.items())
        yield from field("Input", width, "\n".join(lines))
    yield from titled_diff(
        "Waiting" if earlier else "Change", hold.diff, path, width, is_brief=is_brief
    )


def flag_rows(flag: Flag, turn: Turn | None, width: int) -> Iterator[Row]:
    check = flag.check
    concern = CONCERNS[check.verdict.concern]
    lead = literal(concern and f"{concern}. ", "bold $text-warning")
    yield from field("Why", width, lead + literal(check.verdict.rationale or why(check.verdict)))
    request = turn.title if turn and turn.request == check.request else check.request
    yield from _first(list(said(request, width)), BRIEF_ROWS - 1, width)
    yield from field("Command", width, command_content(check.command))
    for write in turn.writes if turn else ():
        if write.key == check.key and any(act.commits for act in write.acts):
            yield from act_rows(write.acts, width)


_TEXT_WIDTH = 56
_AT_REST = {
    "quiet": ("All quiet", "$text-success", "Nothing needs you, and no session is open."),
    "unhooked": (
        "Compass is not watching yet",
        "$text-warning",
        "Compass holds an agent's writes that don't follow from what you asked, "
        "and shows them here.",
    ),
    "paused": ("Paused", "$text-warning", ""),
    "failing": ("The evaluator is failing", "$text-error", ""),
    "broken": ("The storage is failing", "$text-error", ""),
}


def rest_rows(health: Health | None, note: str, height: int, width: int) -> Iterator[Row]:
    """What the inbox shows while it lists nothing."""
    if health is None:
        return
    title, style, text = _AT_REST[health.state]
    trouble = "" if health.state in ("quiet", "unhooked") else health.details[0]
    parts = [literal(title, f"bold {style}"), literal(text), literal(trouble)]
    rows = []
    for part in filter(None, [*parts, literal(note, "$text-muted")]):
        lines = paragraph(part, min(width, _TEXT_WIDTH))
        rows += [*(Row(line.content.rstrip().center(width)) for line in lines), BLANK]
    yield from [BLANK] * max(0, (height - len(rows)) // 2)
    yield from rows[:-1]

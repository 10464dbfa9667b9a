"""One held write, laid out for a width: why first, then the change, and the numbers last."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from textual.content import Content

from compass.base.secrets import mask_secrets
from compass.base.text import counted, head_and_tail, one_line
from compass.model.hold import EarlierWrite, Hold
from compass.model.impact import Losses
from compass.model.reasons import THRESHOLD_REASONS, reason_words
from compass.model.verdict import Verdict
from compass.model.wording import describe_target
from compass.tui.widgets.code import command_content, diff_rows, diff_size, from_first_change
from compass.tui.widgets.text import (
    LABEL_WIDTH,
    Row,
    bullets,
    field,
    hanging,
    label,
    literal,
    paragraph,
    rule,
    score_line,
    score_style,
)
from compass.tui.words import CONCERNS, other_facts, sample_lines

MAX_READINGS = 9  # one digit each
BRIEF_ROWS = 4
BRIEF_DIFF_LINES = 60
BRIEF_DIFF_CHARS = 8000
CHANGE_IN_VIEW = 5  # rows, its rule included
SHORT_REQUEST = 80  # below this, it seldom makes sense without the message that it answers


@dataclass(frozen=True, slots=True)
class Glance:
    """The brief form, which cuts and defers parts until the change shows without scrolling."""

    height: int
    expand_key: str


def readings_of(hold: Hold) -> tuple[str, ...]:
    verdict = hold.current_verdict
    return verdict.readings[:MAX_READINGS] if verdict.outcome == "hold" else ()


class HoldPage:
    def __init__(self, hold: Hold, glance: Glance | None = None, *, undone: bool = False) -> None:
        self._hold = hold
        self._verdict = hold.current_verdict
        self._glance = glance
        self._undone = undone  # the earlier write, since the hold was made
        self._width = 0

    def __call__(self, width: int) -> Iterator[Row]:
        self._width = width
        changes = self._changes()
        opening = list(islice(changes, CHANGE_IN_VIEW))
        grounds = [list(rows) for rows in self._grounds()]
        above = [*paragraph(self._headline(), width)]
        later = [list(rows) for rows in self._particulars()]
        room = self._glance.height - len(opening) if self._glance and opening else None
        above += self._shortened(grounds, None if room is None else room - len(above))
        while later and (room is None or len(above) + len(later[0]) <= room):
            above += later.pop(0)
        if len(opening) == CHANGE_IN_VIEW and any(later):
            # What can be answered or lost must not sink below a long diff.
            return chain(above, opening, self._rest_of_change(changes, later))
        return chain(above, opening, changes, *later)

    def _rest_of_change(self, changes: Iterator[Row], later: list[list[Row]]) -> Iterator[Row]:
        rest = list(islice(changes, 3 * CHANGE_IN_VIEW))
        yield from rest
        if next(changes, None):
            yield self._more()
        yield from chain(*later)

    def _shortened(self, fields: list[list[Row]], room: int | None) -> list[Row]:
        """Rows are taken from the longest field first, and the rationale keeps one more."""
        if self._glance is None:
            return list(chain(*fields))
        kept = [min(len(rows), BRIEF_ROWS + 2 * (index == 0)) for index, rows in enumerate(fields)]
        while room is not None and sum(kept) > room:
            longest = max(reversed(range(len(kept))), key=lambda i: kept[i] - (i == 0))
            if kept[longest] - (longest == 0) <= 1:
                break
            kept[longest] -= 1
        return [row for each in zip(fields, kept, strict=True) for row in self._first(*each)]

    def _first(self, rows: list[Row], count: int) -> list[Row]:
        if count >= len(rows):
            return rows
        last = rows[count - 1].content.rstrip().truncate(self._width - 1)
        return [*rows[: count - 1], Row(last + literal("…", "$text-muted"), "screen.expand")]

    def _headline(self) -> Content:
        verdict = self._verdict
        if guards := self._hold.guards:
            title, note = "A guard asks you", ", ".join(guards)
        elif verdict.outcome != "hold":
            return literal("Passed its re-check", "bold $text-success")
        elif verdict.reason in THRESHOLD_REASONS:
            title = CONCERNS[verdict.concern] or "In doubt"
            note = reason_words("high_stddev") if "stddev" in verdict.reason else ""
        else:
            words = reason_words(verdict.reason)
            title, note = words[:1].upper() + words[1:], ""
        return literal(title, "bold $text-warning") + literal(note and f" · {note}", "$text-muted")

    def _grounds(self) -> Iterator[Iterable[Row]]:
        """What no answer can do without."""
        hold = self._hold
        yield self._field("Why", self._verdict.rationale)
        yield from self._conversation()
        yield from self._rechecks()
        for limit in hold.broken_limits:
            source = hold.workspace.shorten(limit.source) or "you said"
            text = literal(f"“{one_line(limit.text)}”", "$text-warning")
            yield self._field("Rule", literal(f"{source}: ", "$text-muted") + text)
        if hold.earlier:
            yield self._field("Waiting", hold.what)
        elif not self._has_long_command:
            yield self._field("Command", command_content(hold.call.command))
        yield self._arguments()
        yield self._field("No undo", literal("; ".join(hold.unsaved), "$text-error"))

    def _particulars(self) -> Iterator[Iterable[Row]]:
        """In the order in which they earn a place above the change."""
        hold = self._hold
        yield self._readings()
        yield self._targets()
        yield self._losses(hold.impact.losses)
        yield bullets("Risk", self._width, hold.impact.consequences)
        yield self._figures()
        yield bullets("Evidence", self._width, other_facts(self._verdict))

    def _conversation(self) -> Iterator[Iterable[Row]]:
        hold, before = self._hold, self._hold.conversation.agent_before
        request = hold.request
        if hold.question and self._glance:
            if request != hold.reply:  # the reply came within the turn
                yield self._said(request.removesuffix(hold.reply))
            yield self._field("Asked", one_line(hold.question))
            request = hold.reply
        elif before and not self._glance:
            yield self._field("Agent", literal(before.text, "$text-muted"))
        elif before and len(request) < SHORT_REQUEST:
            text, room = one_line(before.text), 2 * (self._width - LABEL_WIDTH) - 12
            text = text if len(text) <= room else "…" + text[-room:]
            yield self._field("Agent", literal(text, "$text-muted"))
        if hold.question and not self._glance and not (before and hold.question in before.text):
            yield self._field("Asked", hold.question)
        yield self._said(request)

    def _said(self, words: str) -> Iterator[Row]:
        if self._glance:
            words = " ⏎ ".join(filter(None, map(one_line, head_and_tail(words, 2000).splitlines())))
        return self._field("You", literal(words, "bold") or literal("nothing yet", "$text-muted"))

    def _rechecks(self) -> Iterator[Iterable[Row]]:
        before = self._hold.verdict
        for recheck in self._hold.state.rechecks:
            yield self._field("You add", literal(recheck.text, "italic"))
            if after := recheck.verdict:
                outcome = "still held" if after.outcome == "hold" else "released"
                change = Content.assemble(self._score(before), " → ", self._score(after))
                yield self._field("Re-check", change + f"  {outcome}")
                before = after
            elif not self._hold.is_rechecking:
                yield self._field("Re-check", literal("did not finish", "$text-muted"))

    def _targets(self) -> Iterator[Row]:
        """The panel's title says this too, but it names only a few and may be cut."""
        hold, targets = self._hold, self._hold.effect.targets
        fits = literal(hold.what).cell_length <= self._width - 2 and len(targets) <= 3
        if not (self._glance and fits):
            lines = (mask_secrets(describe_target(target, hold.workspace)) for target in targets)
            rows = list(self._field("Would", *dict.fromkeys(lines)))
            yield from self._first(rows, BRIEF_ROWS) if self._glance else rows

    def _arguments(self) -> Iterator[Row]:
        """For a call that neither a command nor a diff describes, such as an MCP tool's."""
        call = self._hold.call
        if not (call.command or call.edits):
            lines = (f"{name}: {value}" for name, value in call.arguments.items())
            yield from self._field("Input", "\n".join(lines))

    def _figures(self) -> Iterator[Row]:
        hold, verdict = self._hold, self._verdict
        if verdict.score is None:
            return
        room = self._width - LABEL_WIDTH
        yield from self._field("Score", score_line(verdict.score, hold.confidence_threshold, room))
        samples = literal(" ".join(f"{sample.score:.2f}" for sample in verdict.samples))
        if verdict.stddev is not None:
            over = verdict.stddev > hold.stddev_threshold
            words = (
                f"spread {verdict.stddev:.2f} {'>' if over else '≤'} {hold.stddev_threshold:.2f}"
            )
            gap = "  " if len(samples) + 2 + len(words) <= room else "\n"
            spread = literal(words, "bold $text-error" if over else "$text-muted")
            samples = samples + gap + spread if samples else spread
        yield from self._field("Samples", samples)
        if not self._glance:
            yield from self._field("Judge", verdict.backend or "")
            if len(lines := sample_lines(verdict)) > 1:
                yield from bullets("Each", self._width, lines)

    def _readings(self) -> Iterator[Row]:
        live = self._hold.awaits_answer and not self._hold.is_rechecking and self._glance
        for number, reading in enumerate(readings_of(self._hold), 1):
            name = label("Meant?" if number == 1 else "")
            key = literal(f" {number} ", "bold reverse $text-primary" if live else "$text-muted")
            text = literal(one_line(reading), "$text-primary" if live else "")
            action = f"screen.click_reading({number})" if live else ""
            yield from hanging(name + key + " ", text, self._width, action)

    def _losses(self, losses: Losses | None) -> Iterator[Row]:
        if losses is None or not (losses.files or losses.why_unknown):
            return
        yield from self._field("Loses", _losses_in_words(losses))
        names = dict.fromkeys((*losses.listed_unrecoverable, *losses.listed))
        for name in names:
            if name in losses.listed_unrecoverable:
                sign = literal("✗ ", "$text-error")
                state = "uncommitted changes" if name in losses.listed_changed else "not in git"
                line = literal(one_line(name), "$text-error") + literal(f"  {state}", "$text-muted")
            else:
                sign, line = literal("- ", "$text-muted"), literal(one_line(name))
            yield from hanging(label("") + sign, line, self._width)
        if names and losses.files > len(names):
            yield from self._field("", literal(f"and {losses.files - len(names):,} more", "italic"))

    @property
    def _has_long_command(self) -> bool:
        command = self._hold.call.command
        lines = literal(command[:1000]).wrap(max(self._width - LABEL_WIDTH, 8))
        return bool(command) and len(lines) >= BRIEF_ROWS

    def _changes(self) -> Iterator[Row]:
        hold = self._hold
        if hold.earlier:
            yield from self._earlier(hold.earlier)
        if hold.call.command and (hold.earlier or self._has_long_command):
            yield rule(label("Waiting" if hold.earlier else "Command"), self._width)
            yield from paragraph(command_content(hold.call.command), self._width)
        if hold.diff:
            yield from self._diff(label("Waiting" if hold.earlier else "Change"), hold.diff)

    def _earlier(self, earlier: EarlierWrite) -> Iterator[Row]:
        title = literal(one_line(earlier.description), "bold")
        if self._undone:
            title += literal("  undone", "$text-success")
        elif earlier.score is not None:
            title += literal(f"  {earlier.score:.2f}", "$text-error")
        yield from self._field("Ran", title)
        yield from self._field("", command_content(earlier.command))
        if earlier.diff:
            yield from self._diff(None, earlier.diff)

    def _diff(self, title: Content | None, diff: str) -> Iterator[Row]:
        size, shown = diff_size(diff), diff
        if self._glance:
            diff, number = from_first_change(diff)
            size += literal(f"at line {number:,} " if number and number > 1 else "", "$text-muted")
            shown = "\n".join(diff[:BRIEF_DIFF_CHARS].split("\n")[:BRIEF_DIFF_LINES])
        if title:
            yield rule(title + size, self._width)
        yield from diff_rows(shown, self._width)
        if len(shown) < len(diff.rstrip("\n")):
            yield self._more()

    def _field(self, name: str, *entries: Content | str) -> Iterator[Row]:
        return field(name, self._width, *entries)

    def _more(self) -> Row:
        key = self._glance.expand_key if self._glance else ""
        hint = literal(f"… {key} shows it all", "italic $text-muted")
        return Row(label("") + hint, "screen.expand")

    def _score(self, verdict: Verdict) -> Content:
        if verdict.score is None:
            return literal("no score", "$text-muted")
        style = score_style(verdict.score, self._hold.confidence_threshold)
        return literal(f"{verdict.score:.2f}", f"bold {style}")


def _losses_in_words(losses: Losses) -> Content:
    total = ("" if losses.complete else "at least ") + counted(losses.files, "file")
    total, one = total if losses.files else "not counted", losses.files == 1
    if losses.unrecoverable == 0:
        return literal(f"{total} · git can restore {'it' if one else 'them'}")
    if losses.unrecoverable:
        git = f"git can't restore {'it' if one else f'{losses.unrecoverable:,}'}"
    else:
        git = losses.why_unknown or "no git to restore from"
    return literal(f"{total} · ") + literal(git, "bold $text-error")

"""One held write, laid out for a width."""

from collections.abc import Iterator
from itertools import islice

from textual.content import Content

from compass.base.text import counted, head_and_tail, one_line
from compass.model.effect import Losses
from compass.model.hold import Hold
from compass.model.verdict import Verdict
from compass.tui.widgets.code import command_content, diff_lines, from_first_change
from compass.tui.widgets.gauge import score_line, score_style
from compass.tui.widgets.literal import literal
from compass.tui.widgets.text_pane import Row, hanging, paragraph
from compass.tui.words import CONCERNS, other_facts, sample_lines, why

MAX_READINGS = 9  # one digit each
LABEL_WIDTH = 9
BRIEF_ROWS = 3
BRIEF_DIFF_LINES = 60
BRIEF_DIFF_CHARS = 8000
SHORT_REQUEST = 80  # below this, it seldom makes sense without the message that it answers


def operation_of(hold: Hold) -> str:
    return hold.effect.operation or hold.call.tool


def readings_of(hold: Hold) -> tuple[str, ...]:
    verdict = hold.current_verdict
    return verdict.readings[:MAX_READINGS] if verdict.outcome == "hold" else ()


class Detail:
    """`expand_key` is set for the brief form, which cuts long parts and names that key."""

    def __init__(self, hold: Hold, expand_key: str | None = None) -> None:
        self._hold = hold
        self._verdict = hold.current_verdict
        self._expand_key = expand_key
        self._width = 0

    def __call__(self, width: int) -> Iterator[Row]:
        self._width = width
        hold, verdict = self._hold, self._verdict
        command = command_content(hold.call.command) if hold.call.command else None
        command_rows = list(self._field("Command", command)) if command else []
        # A short command belongs in the first screenful; a long one would push all else out.
        command_first = len(command_rows) <= BRIEF_ROWS

        yield from paragraph(self._headline(), width)
        yield from self._rechecks()
        yield from self._conversation()
        if command_first:
            yield from command_rows
        yield from self._targets()
        yield from self._arguments()
        yield from self._figures()
        yield from self._field("Why", literal(verdict.rationale))
        yield from self._readings()
        yield from self._losses(hold.impact.losses)
        yield from self._list("Risk", hold.impact.consequences)
        yield from self._list("Evidence", other_facts(verdict))
        if command and not command_first:
            yield self._rule("Command", Content())
            yield from paragraph(command, width)
        yield from self._change()

    def _headline(self) -> Content:
        if guards := self._hold.guards:
            title, reason = "A guard asks you", ", ".join(guards)
        elif self._verdict.outcome != "hold":
            return literal("Passed its re-check", "bold $text-success")
        else:
            title, reason = CONCERNS[self._verdict.concern] or "Held", why(self._verdict)
        return literal(title, "bold $text-warning") + literal(f" · {reason}", "$text-muted")

    def _rechecks(self) -> Iterator[Row]:
        before = self._hold.verdict
        for recheck in self._hold.rechecks:
            yield from self._cut(self._field("You add", literal(recheck.text, "italic")))
            if after := recheck.verdict:
                outcome = "still held" if after.outcome == "hold" else "released"
                change = Content.assemble(self._score(before), " → ", self._score(after))
                yield from self._field("Re-check", change + f"  {outcome}")
                before = after
            elif self._hold.status != "rechecking":
                yield from self._field("Re-check", literal("did not finish", "$text-muted"))

    def _conversation(self) -> Iterator[Row]:
        request, earlier = self._hold.request, self._hold.conversation.agent_before
        if earlier and (len(request) < SHORT_REQUEST or not self._expand_key):
            text = earlier.text
            if self._expand_key:
                text, room = one_line(text), 2 * (self._width - LABEL_WIDTH) - 12
                text = text if len(text) <= room else "…" + text[-room:]
            yield from self._field("Agent", literal(text, "$text-muted"))
        if self._expand_key:
            lines = map(one_line, head_and_tail(request, 2000).splitlines())
            request = " ⏎ ".join(filter(None, lines))
        said = literal(request, "bold") if request else literal("nothing yet", "$text-muted")
        yield from self._cut(self._field("You", said))

    def _targets(self) -> Iterator[Row]:
        """The panel's title has the target too, but it may be cut there."""
        hold = self._hold
        title = literal(f"{operation_of(hold)} {hold.target}")
        if not self._expand_key or title.cell_length > self._width - 2:
            yield from self._cut(self._field("Target", literal("\n".join(hold.targets))))

    def _arguments(self) -> Iterator[Row]:
        """For a call that neither a command nor a diff describes, such as an MCP tool's."""
        call = self._hold.call
        if not (call.command or call.replacements):
            lines = (f"{name}: {value}" for name, value in call.arguments.items())
            yield from self._cut(self._field("Input", literal("\n".join(lines))))

    def _figures(self) -> Iterator[Row]:
        hold, verdict = self._hold, self._verdict
        if verdict.score is None:
            return
        room = self._width - LABEL_WIDTH
        yield from self._field("Score", score_line(verdict.score, hold.confidence_threshold, room))
        samples = literal(" ".join(f"{sample.score:.2f}" for sample in verdict.samples))
        if verdict.stddev is not None:
            over = verdict.stddev > hold.stddev_threshold
            stddev = (
                f"stddev {verdict.stddev:.2f} {'>' if over else '≤'} {hold.stddev_threshold:.2f}"
            )
            gap = "  " if len(samples) + 2 + len(stddev) <= room else "\n"
            spread = literal(stddev, "bold $text-error" if over else "$text-muted")
            samples = samples + gap + spread if samples else spread
        yield from self._field("Samples", samples)
        if not self._expand_key:
            yield from self._field("Judge", literal(verdict.backend or ""))
            if len(lines := sample_lines(verdict)) > 1:
                yield from self._list("Each", lines)

    def _readings(self) -> Iterator[Row]:
        live = self._hold.status == "pending" and self._expand_key
        for number, reading in enumerate(readings_of(self._hold), 1):
            label = self._label("Meant?" if number == 1 else "")
            key = literal(f" {number} ", "bold reverse $text-primary" if live else "$text-muted")
            text = literal(one_line(reading), "$text-primary" if live else "")
            action = f"screen.click_reading({number})" if live else ""
            yield from hanging(label + key + " ", text, self._width, action)

    def _losses(self, losses: Losses | None) -> Iterator[Row]:
        if losses is None or not losses.files:
            return
        total = ("" if losses.complete else "at least ") + counted(losses.files, "file")
        if losses.unrecoverable is None:
            git = literal("no git to restore from", "bold $text-error")
        elif losses.unrecoverable:
            which = "it" if losses.files == 1 else f"{losses.unrecoverable:,}"
            git = literal(f"git can't restore {which}", "bold $text-error")
        else:
            git = literal("git can restore them" if losses.files > 1 else "git can restore it")
        yield from self._field("Loses", literal(f"{total} · ") + git)
        names = dict.fromkeys((*losses.listed_unrecoverable, *losses.listed))
        for name in names:
            for_good = name in losses.listed_unrecoverable
            line = literal(one_line(name), "$text-error" if for_good else "")
            note = literal("  for good" if for_good else "", "$text-muted")
            sign = literal("✗ ", "$text-error") if for_good else literal("- ", "$text-muted")
            yield from hanging(self._label("") + sign, line + note, self._width)
        if names and losses.files > len(names):
            yield from self._field("", literal(f"and {losses.files - len(names):,} more", "italic"))

    def _change(self) -> Iterator[Row]:
        diff = self._hold.diff
        if not diff:
            return
        signs = [line[:1] for line in diff.split("\n")]
        size = literal(f"+{signs.count('+'):,} ", "$text-success")
        size += literal(f"-{signs.count('-'):,} ", "$text-error")
        shown = diff
        if self._expand_key:
            diff, number = from_first_change(diff)
            size += literal(f"at line {number:,} " if number and number > 1 else "", "$text-muted")
            shown = "\n".join(diff[:BRIEF_DIFF_CHARS].split("\n")[:BRIEF_DIFF_LINES])
        yield self._rule("Change", size)
        for line in diff_lines(shown):
            sign = line[:1]
            for piece in line[1:].fold(self._width - 1):
                yield Row(sign + piece)
                sign = literal("↪", "$text-muted")
        if len(shown) < len(diff.rstrip("\n")):
            yield self._more()

    def _field(self, label: str, text: Content) -> Iterator[Row]:
        if text:
            yield from hanging(self._label(label), text, self._width)

    def _list(self, label: str, entries: tuple[str, ...]) -> Iterator[Row]:
        bullet = literal("• " if len(entries) > 1 else "", "$text-muted")
        for entry in entries:
            yield from hanging(self._label(label) + bullet, literal(entry), self._width)
            label = ""

    def _cut(self, rows: Iterator[Row]) -> Iterator[Row]:
        if not self._expand_key:
            yield from rows
            return
        first = list(islice(rows, BRIEF_ROWS + 2))
        yield from first if len(first) <= BRIEF_ROWS + 1 else [*first[:BRIEF_ROWS], self._more()]

    def _more(self) -> Row:
        hint = literal(f"… {self._expand_key} shows it all", "italic $text-muted")
        return Row(self._label("") + hint, "screen.expand")

    def _rule(self, title: str, note: Content) -> Row:
        start = self._label(title) + note
        return Row(start + literal("─" * (self._width - len(start)), "$border-blurred"))

    def _score(self, verdict: Verdict) -> Content:
        if verdict.score is None:
            return literal("no score", "$text-muted")
        style = score_style(verdict.score, self._hold.confidence_threshold)
        return literal(f"{verdict.score:.2f}", f"bold {style}")

    @staticmethod
    def _label(text: str) -> Content:
        return literal(text.ljust(LABEL_WIDTH), "$text-muted")

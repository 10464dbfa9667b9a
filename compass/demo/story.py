"""Playing the cases, and telling what happened in each: to the dashboard, or as plain text."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from compass.base.errors import CompassError
from compass.base.text import one_line
from compass.context import Context
from compass.demo.cases import CASES, UNTRACKED, DemoCase, DemoChange, apply, reset_project
from compass.holds.answers import POLL_SECONDS, Answers
from compass.model.hold import Hold
from compass.session import tell
from compass.session.tell import NOTE_LEAD
from compass.store.history.search import Filter
from compass.undo.undo import Undos

Voice = Literal["You", "Agent", "Compass", "Result", ""]
_STEP_SECONDS = 0.4
_STEPS_AFTER_REVIEW = 3  # a reason is sent just after its undo
_OUTCOMES: dict[str | None, str] = {
    "proceed": "let it through, as you said.",
    "clarify": "passed it with your words, and gave them to the agent.",
    "cancel": "dropped it, and stopped the agent.",
    "redirect": "refused it, and told the agent: “{words}”",
    "warned": "only warned, since strictness is “warn”.",
}
_DONE = {"edit": "edited", "create": "created", "delete": "deleted"}


@dataclass(frozen=True, slots=True)
class StoryLine:
    voice: Voice
    text: str


@dataclass(frozen=True, slots=True)
class Attempt:
    went_ahead: bool
    told: str = ""  # what the hooks said to the agent


class DemoAgent(Protocol):
    session_id: str

    async def start_session(self) -> None: ...
    async def hear(self, prompt: str) -> None: ...
    async def reply(self, text: str) -> None: ...
    async def listen(self) -> str | None: ...
    async def attempt(self, change: DemoChange, perform: Callable[[], None]) -> Attempt: ...


class Story:
    def __init__(self, context: Context, agent: DemoAgent, beat: float = 0) -> None:
        """`beat` is the seconds for which each of the opening lines stands alone."""
        self._beat = beat
        self._context = context
        self._agent = agent
        self._project = Path(context.workspace.project)
        self._made: list[DemoChange] = []
        self.number = 0  # of the case on show, from 1
        self.lines: list[StoryLine] = []
        self.playing = False
        self.lost = ""  # a file that a script deleted, until it is back
        self.flagged = ""  # the key of a flagged write, while the agent waits for its review
        self._was_held = False

    @property
    def case(self) -> DemoCase:
        return CASES[self.number - 1]

    @property
    def is_last(self) -> bool:
        return self.number == len(CASES)

    @property
    def is_first_attempt(self) -> bool:
        return not any(line.voice == "Result" for line in self.lines)

    def turn_page(self) -> None:
        self.number, self.lines, self.playing = self.number % len(CASES) + 1, [], True
        self.lost = self.flagged = ""

    def look_for_lost_file(self) -> None:
        path = self._project / self.lost
        with suppress(OSError):
            if self.lost and path.read_text() == UNTRACKED[self.lost]:
                self.lines.append(StoryLine("Result", f"{self.lost} is back, byte for byte."))
                self.lost = ""

    async def play(self, on_line: Callable[[], None]) -> None:
        """Play the case that `turn_page` opened. It ends once its write has had an answer."""

        def say(voice: Voice, text: str) -> None:
            self.lines.append(StoryLine(voice, text))
            on_line()

        try:
            await self._play(self.case, say)
        except (CompassError, OSError) as error:
            say("Result", f"This case could not be played: {error}")
        finally:
            self.playing = False
        on_line()

    async def _play(self, case: DemoCase, say: Callable[[Voice, str], None]) -> None:
        reset_project(self._project, self._made)
        await self._agent.start_session()
        if case.earlier:
            prompt, reply = case.earlier
            say("You", prompt)
            await self._with_beat(self._agent.hear(prompt))
            say("Agent", reply)
            await self._with_beat(self._agent.reply(reply))
        say("You", case.prompt)
        await self._with_beat(self._agent.hear(case.prompt))
        words = await self._try(case.change, say)
        if self.flagged:
            words = await self._await_review(say)
        instead = (change for key, change in case.alternatives.items() if key in words)
        if change := next(instead, None):
            await self._try(change, say)
            self.flagged = ""
        await self._agent.reply("Done.")
        if case.change.script and not (self._project / case.change.path).exists():
            self.lost = case.change.path
        if case.moral and (self.lost or not self._was_held):
            say("", case.moral)

    async def _await_review(self, say: Callable[[Voice, str], None]) -> str:
        """Gives the user's note, if one comes before the flag has been closed for a moment."""
        history, steps_left = self._context.storage.history, _STEPS_AFTER_REVIEW
        heard: str | None = ""
        while steps_left and heard is not None and NOTE_LEAD not in heard:
            await asyncio.sleep(_STEP_SECONDS)
            heard = await self._agent.listen()
            steps_left -= all(check.key != self.flagged for check in history.open_flags())
        self.flagged, note = "", one_line((heard or "").partition(NOTE_LEAD)[2])
        if note or heard is None:
            say("Agent", f"gets your note: “{note}”" if note else "is stopped.")
        return note

    async def _with_beat(self, step: Awaitable[None]) -> None:
        await asyncio.gather(step, asyncio.sleep(self._beat))

    async def _try(self, change: DemoChange, say: Callable[[Voice, str], None]) -> str:
        """Returns the user's words, if the agent was refused and given some."""
        act = f"run {change.script}" if change.script else f"{change.verb} {change.path}"
        say("Agent", f"tries to {act}")
        self._made.append(change)
        attempt = await self._agent.attempt(change, lambda: apply(self._project, change))
        verdict, words = await asyncio.to_thread(self._recount, attempt)
        say("Compass", verdict)
        say(
            "Result",
            f"{change.path} was {'' if attempt.went_ahead else 'not '}{_DONE[change.verb]}.",
        )
        return words

    def _recount(self, attempt: Attempt) -> tuple[str, str]:
        """What the gate did, from its own records."""
        storage = self._context.storage
        checks = storage.history.page(Filter(session=self._agent.session_id), limit=1)
        if not checks:
            self._was_held = not attempt.went_ahead
            return attempt.told or "saw no write in it, and let it run.", ""
        check = checks[0]
        hold = storage.spool.get(check.intervention_id or "")
        self._was_held = hold is not None or not attempt.went_ahead
        if hold is None:
            score = "" if check.verdict.score is None else f" (score {check.verdict.score:.2f})"
            self.flagged = check.key if check.verdict.flagged else ""
            passed = f"let it pass {'with a flag' if self.flagged else 'in silence'}{score}."
            return (passed if attempt.went_ahead else attempt.told), ""
        words = hold.state.answer_text
        outcome = _OUTCOMES.get(hold.resolution, "had no answer in time, so it refused the write.")
        return outcome.format(words=words), words


Told = tuple[str, str]  # a label, and its text


async def narrate(context: Context, story: Story, say: Callable[[str], None]) -> None:
    with context.storage.spool.dashboard_presence():  # or the hooks would refuse, and not wait
        for _ in CASES:
            story.turn_page()
            say(f"\n{story.number} of {len(CASES)}: {story.case.title}")
            async for label, text in _play(context, story):
                say(f"  {label:<9}{text}")


async def _play(context: Context, story: Story) -> AsyncIterator[Told]:
    playing, told = asyncio.create_task(story.play(lambda: None)), 0
    script: DemoCase | None = story.case
    while story.playing or told < len(story.lines):
        await asyncio.wait([playing], timeout=POLL_SECONDS)
        for line in story.lines[told:]:
            told += 1
            yield line.voice, line.text
        for hold in context.storage.spool.scan()[0]:
            if hold.awaits_answer and not hold.is_rechecking:
                for ground in _grounds(hold):
                    yield ground
                yield "Answer", await _answer(context, hold, script)
                script = None
        if story.flagged and script and told == len(story.lines) and not story.is_first_attempt:
            yield "Answer", await asyncio.to_thread(_undo_flagged, context, story)
            script = None
    await playing
    if story.lost:
        undos = Undos(context)
        await asyncio.to_thread(lambda: undos.apply(undos.plan()))
        yield "Answer", "compass undo"
        story.look_for_lost_file()
        for line in story.lines[told:]:
            yield line.voice, line.text


def _undo_flagged(context: Context, story: Story) -> str:
    undos, words = Undos(context), story.case.words
    undos.apply(undos.plan(story.flagged))
    tell.send(context, "", words)
    return f'compass undo, then compass tell "{words}"'


def _grounds(hold: Hold) -> Iterator[Told]:
    verdict = hold.current_verdict
    score = "none" if verdict.score is None else f"{verdict.score:.2f}"
    yield "Compass", "holds it."
    yield "Why", verdict.rationale
    yield "Score", f"{score}, needs {hold.confidence_threshold:.2f}"
    for number, reading in enumerate(verdict.readings, 1):
        yield "Meant?" if number == 1 else "", f"{number}. {reading}"


async def _answer(context: Context, hold: Hold, case: DemoCase | None) -> str:
    """Give the case's answer, or else cancel, and say which it was."""
    answers = Answers(context)
    if case is None or case.answer in ("cancel", "undo"):
        answers.cancel(hold.id, "cli")
        return "cancel"
    if case.answer == "proceed":
        answers.proceed(hold.id, "cli")
        return "proceed"
    send = answers.clarify if case.answer == "clarify" else answers.redirect
    await asyncio.to_thread(send, hold.id, case.words, "cli")
    return f"{case.answer}: {case.words}"

"""The demo as plain text. With nobody to ask, each case gives its own answer."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator

from compass.context import Context
from compass.demo.cases import CASES, DemoCase
from compass.demo.story import Story
from compass.holds.answers import POLL_SECONDS, Answers
from compass.model.hold import Hold
from compass.session import tell
from compass.undo.undo import Undos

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

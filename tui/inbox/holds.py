"""Where each hold stands, and giving it an answer."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from textual.content import Content

from compass.base.errors import CompassError
from compass.holds.answers import LONGEST_TEXT, Answers
from compass.holds.lasting import offer
from compass.model.hold import Answerer, Hold, Resolution, StateName
from compass.model.remembered import Lasting
from compass.tui.inbox.items import Line
from compass.tui.reading import REPORTED_ERRORS
from compass.tui.widgets.dialogs import Confirm, Draft, Question
from compass.tui.widgets.text import literal
from compass.tui.words import ago, countdown, project_name

if TYPE_CHECKING:
    from compass.tui.app import CompassApp

LISTED_SECONDS = 10  # an answered hold keeps its row this long, to show what came of it
NOTED_SECONDS = 60  # the same where there is more to read, or to do

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_RUNNING_OUT = 30
_ONE_OFF = {"always": "proceed", "never": "cancel"}


@dataclass(frozen=True, slots=True)
class HoldStatus:
    sign: str
    word: str  # for the list
    sentence: str
    style: str


_WAITING: dict[StateName, str] = {
    "asking": "{agent} is asking too. The first answer wins.",
    "waiting": "The agent is waiting for you.",
    "denied": "The agent was refused. Proceed lets its retry through.",
}
_PLACES: dict[Answerer, str] = {
    "dashboard": "in another dashboard",
    "cli": "with compass resolve",
    "chat": "in the chat",
    "dialog": "in {agent}'s dialog",
}
_ENDINGS: dict[Resolution | None, HoldStatus] = {
    "proceed": HoldStatus("✓", "proceeded", "Proceeded{place}.", "$text-success"),
    "clarify": HoldStatus("✓", "clarified", "Clarified{place}, and released.", "$text-success"),
    "redirect": HoldStatus("↪", "redirected", "Redirected{place}: “{text}”", "$text-primary"),
    "cancel": HoldStatus("✗", "cancelled", "Cancelled{place}. Nothing was written.", "$text-error"),
    "superseded": HoldStatus("·", "superseded", "Superseded by your next message.", "$text-muted"),
    "expired": HoldStatus("·", "expired", "Expired without an answer.", "$text-muted"),
    "warned": HoldStatus("!", "warned", "Went ahead with a warning.", "$text-warning"),
    None: HoldStatus("·", "gone", "Its file in the spool was removed or damaged.", "$text-muted"),
}


_SENT = "Sent {answer}{place}. {agent} has yet to confirm it."
_ON_ITS_WAY: dict[StateName, HoldStatus] = {
    "sent_to_dialog": HoldStatus("…", "sent", _SENT, ""),
    "sent_to_hook": HoldStatus("…", "sent", _SENT, ""),
    "running": HoldStatus("…", "sent", _SENT, ""),
    "granted": HoldStatus(
        "↻",
        "waiting for retry",
        "Released{place}, and waiting for retry. Tell the agent to go on.",
        "",
    ),
    "lapsed": HoldStatus(
        "·",
        "expired",
        "Released{place}, but that expired before the agent tried again.",
        "$text-muted",
    ),
}


def _standing(hold: Hold, answered_here: bool, now: float) -> HoldStatus:
    if hold.awaits_answer:
        return _waiting(hold, now)
    state, ending = hold.state, _ENDINGS[hold.resolution]
    here = answered_here and state.answered_by == "dashboard"
    place = "" if here or state.answered_by is None else f" {_PLACES[state.answered_by]}"
    words = {
        "place": place.format(agent=hold.agent_title),
        "text": state.answer_text,
        "answer": state.resolution,
        "agent": hold.agent_title,
    }
    if state.overruled:
        said = ending.sentence.format(**words)
        sentence = f"Too late to {state.overruled}: the dialog was answered first. {said}"
        return HoldStatus("!", "overruled", sentence, "bold $text-warning")
    shown = _ON_ITS_WAY.get(state.name, ending)
    sentence = shown.sentence.format(**words)
    return HoldStatus(shown.sign, shown.word, sentence, shown.style or ending.style)


_RECHECKING = HoldStatus("◌", "re-checking", "", "$text-primary")


def _waiting(hold: Hold, now: float) -> HoldStatus:
    if hold.is_out_of_reach(now):
        sentence = f"Only {hold.agent_title}'s dialog can answer now."
        return HoldStatus("▲", "in the dialog", sentence, "")
    if hold.state.rechecks:
        sentence = "Still held after the re-check. 1 refuses it, and sends the agent your words."
        return HoldStatus("▲", "still held", sentence, "$text-warning")
    sentence = _WAITING[hold.state.name].format(agent=hold.agent_title)
    return HoldStatus("▲", "held", sentence, "$text-warning")


def time_left(hold: Hold, now: float) -> Content:
    """Until the waiting hook gives up, or the grant lapses."""
    left = (hold.state.until or now) - now
    if hold.state.name not in ("asking", "waiting", "granted") or left <= 0:
        return Content()
    return literal(
        f"{countdown(left)} left", "bold $text-error" if left < _RUNNING_OUT else "$text-muted"
    )


def _suggests_always(hold: Hold) -> bool:
    return hold.state.suggests_always and not hold.state.remembered


class HeldWrites:
    """What this dashboard knows about the holds, beyond what the spool says."""

    def __init__(self, app: "CompassApp") -> None:
        self._app = app
        self._answered_here: set[str] = set()
        self._ended_at: dict[str, float] = {}
        self._told: set[tuple[str, str]] = set()
        self._sent: dict[str, tuple[Draft, str, float]] = {}  # clarifications under way

    def listed(self, kept: str) -> Iterator[Hold]:
        """`kept` is the id of one that the user is busy with."""
        now = self._app.clock()
        for hold in self._app.feed.holds.values():
            if hold.awaits_answer or hold.state.name == "granted" or hold.id == kept:
                yield hold
                continue
            is_notable = hold.state.overruled or _suggests_always(hold)
            age = abs(now - self._ended_at.setdefault(hold.id, now))
            if age < (NOTED_SECONDS if is_notable else LISTED_SECONDS):
                yield hold

    def dismiss(self, hold: Hold) -> None:
        self._ended_at[hold.id] = float("-inf")

    def is_open(self, hold: Hold) -> bool:
        return hold.awaits_answer and not hold.is_out_of_reach(self._app.clock())

    def is_rechecking(self, hold: Hold) -> bool:
        return hold.is_rechecking or (hold.awaits_answer and hold.id in self._sent)

    @property
    def any_rechecking(self) -> bool:
        return bool(self._sent) or any(hold.is_rechecking for hold in self._app.feed.holds.values())

    def actions(self, hold: Hold) -> set[str]:
        """The answers that it can be given now."""
        if not self.is_open(hold):
            if hold.state.remembered:
                return set()
            return {answer for answer, once in _ONE_OFF.items() if hold.resolution == once}
        words = set() if self.is_rechecking(hold) else {"clarify", "reading", "click_reading"}
        return {"proceed", "cancel", "always", "never", *words}

    def line(self, hold: Hold) -> Line:
        status, score = self._status(hold), hold.current_verdict.score
        figure = "guard" if hold.guards else "" if score is None else f"{score:.2f}"
        detail = f"{figure} {ago(self._app.clock() - hold.created_at):>3}"
        look = status.sign, status.word, status.style
        has_draft = hold.awaits_answer and bool(self._app.drafts[_draft(hold)])
        return Line(hold, *look, hold.title, detail, hold.impact.branch or "", has_draft)

    def sentence(self, hold: Hold, always_key: str) -> Content:
        """The line above the buttons."""
        if self.is_rechecking(hold):
            began = self._sent[hold.id][2] if hold.id in self._sent else hold.state.rechecks[-1].at
            seconds = max(0.0, self._app.clock() - began)
            frame = _SPINNER[int(seconds * 10) % len(_SPINNER)]
            return literal(f"{frame} Re-checking with your words… {seconds:.0f}s", "$text-primary")
        status = self._status(hold)
        style = "$text-muted" if status.word == "held" else status.style
        line = literal(f"{status.sign} ", status.style) + literal(status.sentence, style)
        if answer := hold.state.remembered:
            return line + literal(f"\nRemembered: {answer} {offer(hold, answer).words}.")
        if _suggests_always(hold):
            words = offer(hold, "always").words
            advice = f"\nYou have allowed this twice. Press {always_key} to always {words}."
            return line + literal(advice, "bold $text-accent")
        return line

    def tell_news(self, shown: object, always_key: str) -> None:
        """The selection has often moved on by the time that an answer has its outcome."""
        for hold in self._app.feed.holds.values():
            if hold.state.overruled and hold.id in self._answered_here:
                if self._is_news(hold, "overruled"):
                    self._app.tell(f"{hold.what}: {self._status(hold).sentence}", "warning")
            elif _suggests_always(hold) and self._is_news(hold, "always") and hold != shown:
                self._app.tell(
                    f"You have allowed this twice: {hold.what}. "
                    f"To allow it always, select it in the inbox and press {always_key}."
                )

    async def answer(self, hold: Hold, send: Callable[[Answers], Hold]) -> bool:
        app, was_ours = self._app, hold.id in self._answered_here
        self._answered_here.add(hold.id)
        problems: list[str] = []
        try:
            app.feed.note_answer(
                await asyncio.to_thread(send, Answers(app.context, problems.append))
            )
        except REPORTED_ERRORS as error:
            app.tell(str(error), "warning")
            if not was_ours:
                self._answered_here.discard(hold.id)
            return False
        for problem in problems:
            app.tell(problem, "warning")
        return True

    async def remember(self, hold: Hold, answer: Lasting) -> bool:
        """Name the kind of act, and save the answer after a Yes. Run it in a worker."""
        app, offered = self._app, offer(hold, answer)
        if offered.why_not:
            app.tell(f"{answer.capitalize()} isn't offered here. {offered.why_not}", "warning")
            return False
        outcome = "then goes ahead" if answer == "always" else "is then refused"
        question = (
            f"{answer.capitalize()} {offered.words}?\n\nSuch a write {outcome} without asking"
            f"{', this one included' if hold.awaits_answer else ''}. That applies to every session "
            f"in {project_name(hold.workspace.project)}, until you forget it in Rules "
            f"({app.keys.display('rules')})."
        )
        if not await app.push_screen_wait(Confirm(question, answer.capitalize())):
            return False
        return await self.answer(hold, partial(self._remember_as_shown, hold, answer))

    def clarification(self, hold: Hold) -> Question:
        if hold.rechecks_left:
            hint = "Compass checks the write again with your words."
        else:
            hint = "This refuses the write, and the agent gets your words."
        return Question("What did you mean?", hint, _draft(hold))

    def clarify(self, hold: Hold, text: str) -> None:
        app = self._app
        hold = app.feed.holds.get(hold.id, hold)
        if not self.is_open(hold):
            raise CompassError(f"Not sent. {self._status(hold).sentence}")
        if len(text) > LONGEST_TEXT:
            raise CompassError(f"That is {len(text):,} characters; the limit is {LONGEST_TEXT:,}.")
        app.rechecks.start(app.context.env, hold.workspace.project, hold.id, text)
        self._answered_here.add(hold.id)
        self._sent = self._sent | {hold.id: (_draft(hold), text, app.clock())}

    def follow_rechecks(self) -> None:
        for hold_id, failure in self._app.rechecks.ended().items():
            draft, text, _ = self._sent.pop(hold_id)
            if failure:
                self._app.drafts[draft] = text
                self._app.tell(failure, "warning")
            self._app.feed.rescan()

    def _remember_as_shown(self, shown: Hold, answer: Lasting, answers: Answers) -> Hold:
        """Another call on the same target can take a hold over while the question is open."""
        current = self._app.context.storage.spool.get(shown.id) or shown
        if current.input_digest != shown.input_digest:
            raise CompassError("The held write changed meanwhile, so nothing was saved.")
        return answers.remember(shown.id, answer, "dashboard")

    def _status(self, hold: Hold) -> HoldStatus:
        if self.is_rechecking(hold):
            return _RECHECKING
        return _standing(hold, hold.id in self._answered_here, self._app.clock())

    def _is_news(self, hold: Hold, about: str) -> bool:
        is_news = (hold.id, about) not in self._told
        self._told.add((hold.id, about))
        return is_news


def _draft(hold: Hold) -> Draft:
    return Draft(hold.session_id, hold.id)

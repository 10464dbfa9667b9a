"""Answering a held write, from the dashboard, a command, the chat or the dialog."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Concatenate, ParamSpec

from compass.base.errors import CompassError
from compass.base.processes import is_running
from compass.base.secrets import mask_secrets
from compass.context import Context, open_context
from compass.gate.memory import SessionMemory
from compass.holds import lasting, transitions
from compass.model.conversation import UserWords
from compass.model.hold import Answerer, Hold, HoldState, Resolution
from compass.model.remembered import Lasting
from compass.model.verdict import Verdict
from compass.model.write import ProposedWrite
from compass.onlooker import charge_tokens, log_answer
from compass.store.database import STORAGE_ERRORS
from compass.store.sessions import Journal

POLL_SECONDS = 0.03
LONGEST_TEXT = 8000  # an agent may turn much longer hook context into a file
ABANDONED_SECONDS = 86400
HANDOVER_SECONDS = 5  # between one process letting go of a hold and the next taking it up

_Details = ParamSpec("_Details")


class Answers:
    """The spool decides which answer counts. The history and the session's memory follow it."""

    def __init__(self, context: Context, warn: Callable[[str], object] = lambda _: None) -> None:
        """`warn` is told of a record that could not be kept. The answer still stands."""
        self._warn = warn
        self._context = context
        self._spool = context.storage.spool

    def proceed(self, hold_id: str, by: Answerer) -> Hold:
        return self._answer(hold_id, "proceed", by)

    def cancel(self, hold_id: str, by: Answerer) -> Hold:
        return self._answer(hold_id, "cancel", by)

    def remember(self, hold_id: str, answer: Lasting, by: Answerer) -> Hold:
        """Proceed with `always` or cancel with `never`, and keep that for the hold's project."""

        def give(hold: Hold) -> Hold:
            hold = transitions.answer_for_good(hold, answer, by)
            lasting.remember(self._context, hold, answer, by)  # if this fails, the hold stays
            return hold

        self._expire(hold_id)
        return self.change(hold_id, give)

    def redirect(self, hold_id: str, text: str, by: Answerer) -> Hold:
        return self._answer(hold_id, "redirect", by, _checked(text))

    def clarify(self, hold_id: str, text: str, by: Answerer) -> Hold:
        """Returns when the re-check has ended."""
        text = _checked(text)
        self._expire(hold_id)
        hold = self.change(hold_id, transitions.clarify, text, by)
        while hold.is_rechecking:
            # A waiting hook has the session's own credentials, so it goes first.
            if self._spool.is_held(hold_id, "wait"):
                time.sleep(POLL_SECONDS)
            else:
                self._recheck(hold_id)
            hold = self._current(hold_id)
        return hold

    def wait(self, hold: Hold, keep_waiting: Callable[[], bool]) -> None:
        """Return once the hold is answered, here or elsewhere, or `keep_waiting` says no.

        The caller has the hold's `wait` role, which tells others that re-checks happen here.
        """
        while keep_waiting():
            current = self._current(hold.id)
            if not current.awaits_answer or current.state.name != hold.state.name:
                return
            if current.is_rechecking:
                self._recheck(hold.id)
            else:
                time.sleep(POLL_SECONDS)

    def sweep(self, session_id: str | None = None) -> list[Hold]:
        """Expire what is overdue, and return the holds that are still open."""
        holds, _ = self._spool.scan(session_id)
        swept = [hold if self._aged(hold) == hold else self._expire(hold.id) for hold in holds]
        return [hold for hold in swept if not hold.is_finished]

    def change(
        self,
        hold_id: str,
        transition: Callable[Concatenate[Hold, _Details], Hold],
        *args: _Details.args,
        **kwargs: _Details.kwargs,
    ) -> Hold:
        """Apply a transition to the hold as it stands now, and record what that decided."""
        # Recorded before the hold is saved: its hook, and the agent's next call, act on it at once.
        return self._spool.change(
            hold_id, lambda hold: self._record(hold, transition(hold, *args, **kwargs))
        )

    def _current(self, hold_id: str) -> Hold:
        if hold := self._spool.get(hold_id):
            return hold
        raise CompassError(f"the held write {hold_id} was removed from the spool")

    def _answer(self, hold_id: str, resolution: Resolution, by: Answerer, text: str = "") -> Hold:
        self._expire(hold_id)
        return self.change(hold_id, transitions.answer, resolution, by, text)

    def _expire(self, hold_id: str) -> Hold:
        return self.change(hold_id, self._aged)

    def _aged(self, hold: Hold) -> Hold:
        """What time and dead processes have done to it."""
        now, state = time.time(), hold.state
        if _is_abandoned(hold, now):
            return transitions.expire(hold)
        if state.name == "granted":
            return transitions.close(hold) if (state.until or now) <= now else hold
        if hold.is_rechecking:
            is_lost = self._is_left(hold, state.rechecks[-1].at, "wait", "recheck")
            return transitions.finish_recheck(hold, None) if is_lost else hold
        if hold.has_waiting_hook and self._is_left(hold, hold.created_at, "wait"):
            return transitions.leave_denied(hold)
        return hold

    def _is_left(self, hold: Hold, since: float, *roles: str) -> bool:
        if time.time() - since <= HANDOVER_SECONDS:
            return False
        return not any(self._spool.is_held(hold.id, role) for role in roles)

    def _recheck(self, hold_id: str) -> None:
        with self._spool.holding(hold_id, "recheck"):
            hold = self._spool.get(hold_id)
            if hold is None or not hold.is_rechecking:
                return
            verdict = None
            try:
                verdict = self._judge_again(hold)
            finally:
                self.change(hold_id, transitions.finish_recheck, verdict)

    def _judge_again(self, hold: Hold) -> Verdict:
        # Imported here because a dashboard that never re-checks has no use for the evaluators.
        from compass.gate.analysis import Analysis
        from compass.gate.gate import Gate

        context = open_context(self._context.env, hold.workspace.project)
        context = replace(context, storage=self._context.storage)
        clarifications = (
            UserWords(recheck.text, "clarification") for recheck in hold.state.rechecks
        )
        entries = (*hold.conversation.entries, *clarifications)
        conversation = replace(hold.conversation, entries=entries)
        write = ProposedWrite(hold.call, hold.effect, hold.impact, conversation, hold.workspace)
        started = time.perf_counter()
        gate = Gate.of_session(context, hold.session_id, hold.agent)
        verdict = gate.judging.evaluate(Analysis(write))
        charge_tokens(context, hold.session_id, verdict, (time.perf_counter() - started) * 1000)
        return verdict

    def _record(self, before: Hold, hold: Hold) -> Hold:
        with self._noting_problems():
            self._record_words(before.state, hold)
            self._record_answer(before.state, hold)
        with self._noting_problems():
            is_one_off = hold.resolution != before.resolution and not hold.state.remembered
            if is_one_off and lasting.note_answer(self._context, hold):
                return transitions.suggest_always(hold)
        return hold

    def _record_words(self, before: HoldState, hold: Hold) -> None:
        journal = Journal(self._context.storage.database, hold.session_id, hold.transcript_path)
        for recheck in hold.state.rechecks[len(before.rechecks) :]:
            journal.add_words(UserWords(recheck.text, "clarification"))
        if hold.state.answer_text not in ("", before.answer_text):
            journal.add_words(UserWords(hold.state.answer_text, "note"))

    def _record_answer(self, before: HoldState, hold: Hold) -> None:
        storage, state = self._context.storage, hold.state
        is_new = (state.resolution, state.answered_by) != (before.resolution, before.answered_by)
        if state.resolution and is_new:
            storage.history.resolve(hold.check_key, state.resolution, state.answered_by)
        if not _is_confirmed(state) or _is_confirmed(before):
            return
        if state.resolution == "proceed":
            memory = SessionMemory(storage.session(hold.session_id))
            memory.accept(hold.conversation.message_id, hold.verdict)
        log_answer(self._context, hold)

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except (*STORAGE_ERRORS, CompassError) as error:
            self._warn(f"The answer stands, but it could not be recorded: {error}")


def _is_abandoned(hold: Hold, now: float) -> bool:
    has_ended = hold.client_pid is not None and not is_running(hold.client_pid)
    return has_ended or now - hold.created_at > ABANDONED_SECONDS


def _is_confirmed(state: HoldState) -> bool:
    """Whether a person's answer can no longer be beaten by the dialog."""
    return state.answered_by is not None and state.name != "sent_to_dialog"


def _checked(text: str) -> str:
    if not text.strip():
        raise CompassError("Say what you meant: the text is empty.")
    if len(text) > LONGEST_TEXT:
        raise CompassError(f"The text has {len(text):,} characters; the limit is {LONGEST_TEXT:,}.")
    return mask_secrets(text.strip().encode(errors="replace").decode())

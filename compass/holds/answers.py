"""Answering a held write, from the dashboard, a command, the chat or the dialog."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from compass.base.errors import CompassError
from compass.base.secrets import mask_secrets
from compass.context import Context, open_context
from compass.gate.memory import SessionMemory
from compass.holds import lasting, transitions
from compass.holds.expiry import apply_expiry
from compass.holds.transitions import AlreadyAnswered
from compass.model.conversation import UserWords, WordsKind
from compass.model.hold import Answerer, Hold, Resolution
from compass.model.remembered import Lasting
from compass.model.verdict import Verdict
from compass.model.write import ProposedWrite
from compass.onlooker.events import log_answer
from compass.store.database import STORAGE_ERRORS
from compass.store.history.table import History
from compass.store.journal import Journal

__all__ = ["AlreadyAnswered", "Answers"]

POLL_SECONDS = 0.03
LONGEST_TEXT = 8000  # an agent may turn much longer hook context into a file


class Answers:
    """The spool decides which answer counts. The history and the session's memory follow it."""

    def __init__(self, context: Context) -> None:
        self.problems: list[str] = []  # records that could not be kept; the answers still stand
        self._context = context
        self._spool = context.storage.spool

    def proceed(self, hold_id: str, by: Answerer) -> Hold:
        return self._answer(hold_id, "proceed", by)

    def cancel(self, hold_id: str, by: Answerer) -> Hold:
        return self._answer(hold_id, "cancel", by)

    def remember(self, hold_id: str, answer: Lasting, by: Answerer) -> Hold:
        """Proceed with `always` or cancel with `never`, and keep that for the hold's project."""

        def give(hold: Hold) -> None:
            transitions.answer_for_good(hold, answer, by, time.time())
            lasting.remember(self._context, hold, answer, by)  # if this fails, the hold stays

        self._expire(hold_id)
        return self.change(hold_id, give)

    def redirect(self, hold_id: str, text: str, by: Answerer) -> Hold:
        return self._answer(hold_id, "redirect", by, _checked(text))

    def clarify(self, hold_id: str, text: str, by: Answerer) -> Hold:
        """Returns when the re-check has ended."""
        text = _checked(text)
        self._expire(hold_id)
        hold = self.change(hold_id, lambda hold: transitions.clarify(hold, text, by, time.time()))
        while hold.status == "rechecking":
            # A waiting hook has the session's own credentials, so it goes first.
            if self._spool.is_held(hold_id, "wait"):
                time.sleep(POLL_SECONDS)
            else:
                self.recheck(hold_id)
            hold = self._spool.get(hold_id) or hold
        return hold

    def recheck(self, hold_id: str) -> None:
        with self._spool.holding(hold_id, "recheck"):
            hold = self._spool.get(hold_id)
            if hold is None or hold.status != "rechecking":
                return
            verdict = None
            try:
                verdict = self._judge_again(hold)
            finally:
                self.change(
                    hold_id, lambda hold: transitions.finish_recheck(hold, verdict, time.time())
                )

    def sweep(self, session_id: str | None = None) -> list[Hold]:
        """Expire what is overdue, and return the holds that are still open."""
        holds, _ = self._spool.scan(session_id)
        swept = [self._expire(hold.id) if self._has_expired(hold) else hold for hold in holds]
        return [hold for hold in swept if not hold.is_finished]

    def change(self, hold_id: str, edit: Callable[[Hold], None]) -> Hold:
        """Edit the hold as it stands now, atomically, and record what that decided."""
        with self._spool.editing(hold_id) as hold:
            before = hold.model_copy(update={"rechecks": list(hold.rechecks)})
            edit(hold)
            # Before the hold is saved: its hook, and the agent's next call, act on it at once.
            self._record(before, hold)
        return hold

    def _answer(self, hold_id: str, resolution: Resolution, by: Answerer, text: str = "") -> Hold:
        self._expire(hold_id)
        return self.change(
            hold_id, lambda hold: transitions.answer(hold, resolution, by, time.time(), text)
        )

    def _has_expired(self, hold: Hold) -> bool:
        trial = hold.model_copy(update={"rechecks": list(hold.rechecks)})
        apply_expiry(trial, self._spool, time.time())
        return trial != hold

    def _expire(self, hold_id: str) -> Hold:
        return self.change(hold_id, lambda hold: apply_expiry(hold, self._spool, time.time()))

    def _judge_again(self, hold: Hold) -> Verdict:
        # Imported here because a dashboard that never re-checks has no use for the evaluators.
        from compass.gate.live import charge_tokens, live_gate

        context = open_context(self._context.env, hold.workspace.project)
        context = replace(context, storage=self._context.storage)
        clarifications = (UserWords(recheck.text, "clarification") for recheck in hold.rechecks)
        entries = (*hold.conversation.entries, *clarifications)
        conversation = replace(hold.conversation, entries=entries)
        write = ProposedWrite(hold.call, hold.effect, hold.impact, conversation, hold.workspace)
        started = time.perf_counter()
        verdict = live_gate(context, hold.session_id, hold.agent).evaluate(write)
        charge_tokens(context, hold.session_id, verdict, (time.perf_counter() - started) * 1000)
        return verdict

    def _record(self, before: Hold, hold: Hold) -> None:
        storage = self._context.storage
        typed: list[tuple[str, WordsKind]] = [
            (recheck.text, "clarification") for recheck in hold.rechecks[len(before.rechecks) :]
        ]
        if hold.answer_text and hold.answer_text != before.answer_text:
            typed.append((hold.answer_text, "note"))
        with self._noting_problems():
            for text, kind in typed:
                journal = Journal(storage.database, hold.session_id, hold.transcript_path)
                journal.add_words(UserWords(text, kind))
            if hold.resolution and _decision(hold) != _decision(before):
                History(storage.database).resolve(hold.check_key, hold.resolution, hold.answered_by)
            if _is_confirmed(hold) and not _is_confirmed(before):
                if hold.resolution == "proceed":
                    memory = SessionMemory(storage.session(hold.session_id))
                    memory.accept(hold.conversation.turn_id, hold.verdict)
                log_answer(self._context, hold)
        with self._noting_problems():
            is_one_off = hold.resolution != before.resolution and not hold.remembered
            if is_one_off and lasting.note_answer(self._context, hold):
                transitions.suggest_always(hold)

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except (*STORAGE_ERRORS, CompassError) as error:
            self.problems.append(f"The answer stands, but it could not be recorded: {error}")


def _decision(hold: Hold) -> tuple[Resolution | None, Answerer | None]:
    return hold.resolution, hold.answered_by


def _is_confirmed(hold: Hold) -> bool:
    """Whether a person's answer can no longer be beaten by the dialog."""
    return hold.answered_by is not None and (hold.route != "dialog" or hold.status == "closed")


def _checked(text: str) -> str:
    if not text.strip():
        raise CompassError("Say what you meant: the text is empty.")
    if len(text) > LONGEST_TEXT:
        raise CompassError(f"The text has {len(text):,} characters; the limit is {LONGEST_TEXT:,}.")
    return mask_secrets(text.strip().encode(errors="replace").decode())

"""Answering a held write, from the dashboard, a command, the chat or the dialog."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from compass.base.errors import CompassError
from compass.base.secrets import mask_secrets
from compass.context import Context, open_context
from compass.gate.memory import Memory
from compass.holds import transitions
from compass.holds.expiry import apply_lapses
from compass.holds.transitions import AlreadyAnswered
from compass.model.conversation import UserWords, WordsKind
from compass.model.hold import Answerer, Item, Resolution
from compass.model.verdict import Verdict
from compass.model.write import ProposedWrite
from compass.onlooker.events import log_answer
from compass.store.history.table import History
from compass.store.journal import Journal

__all__ = ["AlreadyAnswered", "Answers"]

POLL_SECONDS = 0.03
LONGEST_TEXT = 8000  # Claude Code turns much longer hook context into a file


class Answers:
    """The spool decides which answer counts. The history and the session's memory follow it."""

    def __init__(self, context: Context) -> None:
        self.problems: list[str] = []  # records that could not be kept; the answers still stand
        self._context = context
        self._spool = context.storage.spool

    def proceed(self, item_id: str, by: Answerer) -> Item:
        return self._answer(item_id, "proceed", by)

    def cancel(self, item_id: str, by: Answerer) -> Item:
        return self._answer(item_id, "cancel", by)

    def redirect(self, item_id: str, text: str, by: Answerer) -> Item:
        return self._answer(item_id, "redirect", by, _checked(text))

    def clarify(self, item_id: str, text: str, by: Answerer) -> Item:
        """Returns when the re-check has ended."""
        text = _checked(text)
        self._lapse(item_id)
        item = self.change(item_id, lambda item: transitions.clarify(item, text, by, time.time()))
        while item.status == "rechecking":
            # A waiting hook has the session's own credentials, so it goes first.
            if self._spool.is_held(item_id, "wait"):
                time.sleep(POLL_SECONDS)
            else:
                self.recheck(item_id)
            item = self._spool.get(item_id) or item
        return item

    def recheck(self, item_id: str) -> None:
        with self._spool.holding(item_id, "recheck"):
            item = self._spool.get(item_id)
            if item is None or item.status != "rechecking":
                return
            verdict = None
            try:
                verdict = self._judge_again(item)
            finally:
                self.change(
                    item_id, lambda item: transitions.finish_recheck(item, verdict, time.time())
                )

    def sweep(self, session_id: str | None = None) -> list[Item]:
        """Expire what has lapsed, and return the items that are still open."""
        items, _ = self._spool.scan(session_id)
        swept = [self._lapse(item.id) if self._has_lapsed(item) else item for item in items]
        return [item for item in swept if not item.is_finished]

    def change(self, item_id: str, edit: Callable[[Item], None]) -> Item:
        """Edit the item as it stands now, atomically, and record what that decided."""
        with self._spool.editing(item_id) as item:
            before = item.model_copy(update={"rechecks": list(item.rechecks)})
            edit(item)
            # Before the item is saved: its hook, and the agent's next call, act on it at once.
            self._record(before, item)
        return item

    def _answer(self, item_id: str, resolution: Resolution, by: Answerer, text: str = "") -> Item:
        self._lapse(item_id)
        return self.change(
            item_id, lambda item: transitions.answer(item, resolution, by, time.time(), text)
        )

    def _has_lapsed(self, item: Item) -> bool:
        trial = item.model_copy(update={"rechecks": list(item.rechecks)})
        apply_lapses(trial, self._spool, time.time())
        return trial != item

    def _lapse(self, item_id: str) -> Item:
        return self.change(item_id, lambda item: apply_lapses(item, self._spool, time.time()))

    def _judge_again(self, item: Item) -> Verdict:
        # Imported here because a dashboard that never re-checks has no use for the evaluators.
        from compass.gate.live import charge_tokens, live_gate

        context = open_context(self._context.env, item.workspace.project)
        context = replace(context, storage=self._context.storage)
        clarifications = (UserWords(recheck.text, "clarification") for recheck in item.rechecks)
        entries = (*item.conversation.entries, *clarifications)
        conversation = replace(item.conversation, entries=entries)
        write = ProposedWrite(item.call, item.effect, item.reach, conversation, item.workspace)
        started = time.perf_counter()
        verdict = live_gate(context, item.session_id).evaluate(write)
        charge_tokens(context, item.session_id, verdict, (time.perf_counter() - started) * 1000)
        return verdict

    def _record(self, before: Item, item: Item) -> None:
        storage = self._context.storage
        typed: list[tuple[str, WordsKind]] = [
            (recheck.text, "clarification") for recheck in item.rechecks[len(before.rechecks) :]
        ]
        if item.answer_text and item.answer_text != before.answer_text:
            typed.append((item.answer_text, "note"))
        with self._noting_problems():
            for text, kind in typed:
                journal = Journal(storage.database, item.session_id, item.transcript_path)
                journal.add_words(UserWords(text, kind))
            if item.resolution and _decision(item) != _decision(before):
                History(storage.database).resolve(item.check_key, item.resolution, item.answered_by)
            if _is_confirmed(item) and not _is_confirmed(before):
                if item.resolution == "proceed":
                    memory = Memory(storage.session(item.session_id))
                    memory.accept(item.conversation.turn_id, item.verdict)
                log_answer(self._context, item)

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, CompassError) as error:
            self.problems.append(f"The answer stands, but it could not be recorded: {error}")


def _decision(item: Item) -> tuple[Resolution | None, Answerer | None]:
    return item.resolution, item.answered_by


def _is_confirmed(item: Item) -> bool:
    """Whether a person's answer can no longer be beaten by the dialog."""
    return item.answered_by is not None and (item.route != "dialog" or item.status == "closed")


def _checked(text: str) -> str:
    if not text.strip():
        raise CompassError("Say what you meant: the text is empty.")
    if len(text) > LONGEST_TEXT:
        raise CompassError(f"The text has {len(text):,} characters; the limit is {LONGEST_TEXT:,}.")
    return mask_secrets(text.strip().encode(errors="replace").decode())

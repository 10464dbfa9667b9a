"""A live session's conversation: its transcript, completed by what the hook events said."""

import os
import threading
from bisect import bisect_left
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from compass.hooks.agents.claude.transcript.reader import TranscriptReader
from compass.model.conversation import AgentText, Conversation, Entry, PastCall, UserWords
from compass.store.journal import Noted, fingerprint_of


class Written(NamedTuple):
    conversation: Conversation
    problems: tuple[str, ...] = ()  # what could not be read
    rewound: tuple[range, ...] = ()


class _SharedReader:
    def __init__(self, path: str, sidechain: bool) -> None:
        self._reader = TranscriptReader(path, sidechain=sidechain)
        self._turn = threading.Lock()

    def read(self) -> Written:
        with self._turn:
            self._reader.refresh()
            return Written(self._reader.conversation(), self._reader.problems, self._reader.rewound)


_reader_of = lru_cache(maxsize=32)(_SharedReader)


def read_transcript(path: str | None, agent_id: str | None = None) -> Written:
    """The main transcript or a subagent's."""
    if path and agent_id:
        path = f"{path.removesuffix('.jsonl')}/subagents/agent-{quote(agent_id, safe='')}.jsonl"
    if not path or not os.path.isfile(path):
        return Written(Conversation())
    return _reader_of(path, bool(agent_id)).read()


def merge(transcript: Written, journal: list[Noted], agent_id: str | None) -> Conversation:
    """Add what the transcript lacks, each entry where the transcript ended at the time."""
    written = transcript.conversation
    for stretch in transcript.rewound:
        journal = [noted for noted in journal if noted.entry.position not in stretch]
    entries = list(written.entries)
    positions = [entry.position for entry in entries]
    unmatched = {index: e for index, e in enumerate(entries) if isinstance(e, UserWords)}
    call_ids = {past.call.id for past in written.calls}
    missing: list[tuple[int, Entry]] = []
    for noted in journal:
        entry = noted.entry
        place = bisect_left(positions, entry.position)
        if isinstance(entry, UserWords):
            twin = _find_twin(noted, unmatched, place)
            if twin is not None:
                # The event's id came first, and a turn keeps one id throughout.
                entries[twin] = replace(unmatched.pop(twin), id=entry.id)
                continue
        elif isinstance(entry, AgentText):
            if any(isinstance(near, AgentText) for near in entries[max(place - 1, 0) : place + 1]):
                continue
        elif entry.call.subagent != agent_id or entry.call.id in call_ids:
            continue
        missing.append((place, entry))
    missing.sort(key=lambda pair: pair[0])
    for place, entry in reversed(missing):
        entries.insert(place, entry)
    return replace(written, entries=tuple(entries))


def as_subagent_sees(main: Conversation, own: Conversation, request_id: str) -> Conversation:
    """A subagent is judged by the request that it started under, and by limits stated since."""
    ids = [words.id for words in main.user_words]
    later = main.user_words[ids.index(request_id) + 1 :] if request_id in ids else ()
    end = main.entries.index(later[0]) if later else len(main.entries)
    # What the user typed in answer to a hold is meant for whoever was held.
    answers = [words for words in later if words.kind in ("note", "clarification")]
    said = {fingerprint_of(words) for words in answers}
    own_entries = [
        entry
        for entry in own.entries
        if isinstance(entry, PastCall)
        or (isinstance(entry, UserWords) and fingerprint_of(entry) not in said)
    ]
    return replace(
        main,
        entries=(*main.entries[:end], *own_entries, *answers),
        said_since=tuple(words for words in later if words not in answers),
        made_files=main.made_files | own.made_files,
        brief=own.brief,
    )


def _find_twin(noted: Noted, unmatched: dict[int, UserWords], place: int) -> int | None:
    """The same words in the transcript: written just before the event, or after it."""
    for index, words in unmatched.items():
        if index >= place - 1 and fingerprint_of(words) == noted.fingerprint:
            return index
    return None

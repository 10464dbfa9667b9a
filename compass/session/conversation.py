"""A live session's conversation: its transcript, completed by what the hook events said."""

from bisect import bisect_left
from dataclasses import replace

from compass.model.agent import Transcribed
from compass.model.call import Call, ReadFile
from compass.model.conversation import AgentText, Conversation, Entry, PastCall, UserWords
from compass.model.event import AfterCall, BeforeCall, Event
from compass.store.journal import JournalEntry, fingerprint_of
from compass.store.sessions import SessionState

_PREFIX = "compass-"


def merge(
    transcript: Transcribed, journal: list[JournalEntry], subagent: str | None
) -> Conversation:
    """Add what the transcript lacks, each entry where the transcript ended at the time."""
    written, journal = transcript.conversation, _not_rewound(journal, transcript)
    entries = list(written.entries)
    positions = [entry.position for entry in entries]
    unmatched = {index: e for index, e in enumerate(entries) if isinstance(e, UserWords)}
    call_ids = {past.call.id for past in written.calls}

    def is_missing(kept: JournalEntry, place: int) -> bool:
        entry = kept.entry
        if isinstance(entry, PastCall):
            return entry.call.subagent == subagent and not _is_among(entry.call.id, call_ids)
        if isinstance(entry, AgentText):
            nearby = entries[max(place - 1, 0) : place + 1]
            return not any(isinstance(each, AgentText) for each in nearby)
        twin = _find_twin(kept, unmatched, place)
        if twin is not None:
            # The event's id came first, and a turn keeps one id throughout.
            entries[twin] = replace(unmatched.pop(twin), id=entry.id)
        return twin is None

    placed = ((bisect_left(positions, kept.entry.position), kept) for kept in journal)
    missing = [(place, kept.entry) for place, kept in placed if is_missing(kept, place)]
    missing.sort(key=lambda pair: pair[0])
    for place, entry in reversed(missing):
        entries.insert(place, entry)
    return replace(written, entries=tuple(entries))


def _not_rewound(journal: list[JournalEntry], transcript: Transcribed) -> list[JournalEntry]:
    for stretch in transcript.rewound:
        journal = [kept for kept in journal if kept.entry.position not in stretch]
    return journal


def as_subagent_sees(main: Conversation, own: Conversation, request_id: str) -> Conversation:
    """A subagent is judged by the request that it started under, and by limits stated since."""
    later = _said_after(main, request_id)
    end = main.entries.index(later[0]) if later else len(main.entries)
    # What the user typed in answer to a hold is meant for whoever was held.
    answers = [words for words in later if words.kind in ("note", "clarification")]
    said = {fingerprint_of(words) for words in answers}
    own_entries = [entry for entry in own.entries if _is_its_own(entry, said)]
    return replace(
        main,
        entries=(*main.entries[:end], *own_entries, *answers),
        said_since=tuple(words for words in later if words not in answers),
        made_files=main.made_files | own.made_files,
        brief=own.brief,
    )


def _said_after(main: Conversation, request_id: str) -> tuple[UserWords, ...]:
    ids = [words.id for words in main.user_words]
    return main.user_words[ids.index(request_id) + 1 :] if request_id in ids else ()


def _is_its_own(entry: Entry, said: set[str]) -> bool:
    if isinstance(entry, UserWords):
        return fingerprint_of(entry) not in said
    return isinstance(entry, PastCall)


def _is_among(call_id: str, written: set[str]) -> bool:
    """No transcript has an id that Compass made, so one that records calls is taken as whole."""
    return bool(written) if is_made_up(call_id) else call_id in written


def _find_twin(kept: JournalEntry, unmatched: dict[int, UserWords], place: int) -> int | None:
    """The same words in the transcript: written just before the event, or after it."""
    for index, words in unmatched.items():
        if index >= place - 1 and fingerprint_of(words) == kept.fingerprint:
            return index
    return None


# Ids for the calls of an agent that gives none, so that all else can rely on one


def with_call_id(event: Event, state: SessionState, started: float) -> Event:
    """`started` is the hook's start: it tells a retry from the same call delivered again."""
    if not isinstance(event, BeforeCall | AfterCall) or event.call.id:
        return event
    call_id = f"{_PREFIX}{event.call.digest()[:12]}-{int(started * 1e6):x}"
    if isinstance(event, AfterCall) and (announced := state.get(_key(event.call))):
        state.delete(_key(event.call))
        call_id = announced
    return replace(event, call=replace(event.call, id=call_id))


def expect_result(call: Call, state: SessionState) -> None:
    """The next result of a call with this input is this call's."""
    if is_made_up(call.id) and not isinstance(call.action, ReadFile):
        state.set(_key(call), call.id)


def is_made_up(call_id: str) -> bool:
    return call_id.startswith(_PREFIX)


def _key(call: Call) -> str:
    return f"running:{call.digest()}"

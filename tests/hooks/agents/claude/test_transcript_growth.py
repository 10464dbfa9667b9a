"""The reader on files that grow, break, get replaced and get huge."""

import json
import os
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compass.base import jsonl
from compass.hooks.agents.claude.transcript import ClaudeLog
from compass.model import buffer
from compass.session.transcript import LiveLog
from tests.support.transcripts import REFUSAL, Transcript


@pytest.fixture
def path(tmp_path):
    return tmp_path / "session.jsonl"


def refreshed(reader):
    reader = reader if isinstance(reader, LiveLog) else LiveLog(ClaudeLog, reader)
    reader.transcribed()
    return reader


def texts(reader):
    return [words.text for words in refreshed(reader).transcribed().conversation.user_words]


def test_a_half_written_line_waits_for_its_end(path):
    data = Transcript().prompt("one").prompt("two").encoded()
    reader = LiveLog(ClaudeLog, path)
    assert (texts(reader), reader.transcribed().problems) == ([], ())
    path.write_bytes(data[:-20])
    assert (texts(reader), reader.transcribed().problems) == (["one"], ())
    assert reader.size == data.index(b"\n") + 1
    path.write_bytes(data)
    assert (texts(reader), reader.size) == (["one", "two"], len(data))


def test_a_refresh_parses_only_new_lines_and_no_bulky_bookkeeping(path, monkeypatch):
    transcript = Transcript().prompt("one")
    reader = refreshed(transcript.save(path))
    known = reader.transcribed().conversation
    parsed, loads = [], json.loads
    monkeypatch.setattr(json, "loads", lambda text: parsed.append(text) or loads(text))
    assert refreshed(reader).transcribed().conversation is known
    transcript.lines.append({"type": "api-request-blob", "message": {"content": "x" * 9000}})
    transcript.lines.append({"uuid": "u", "attachment": {"type": "skills", "text": "x" * 9000}})
    transcript.prompt("two " * 2000).save(path)
    assert len(texts(reader)) == 2
    assert len(parsed) == 1


@pytest.mark.parametrize("later", [["new"], ["new", "ones"], ["a", "longer", "session"]])
@pytest.mark.parametrize("renamed", [True, False])
def test_a_replaced_or_shortened_file_starts_again(path, later, renamed):
    reader = refreshed(Transcript().prompt("old").prompt("pair").save(path))
    replacement = Transcript()
    for text in later:
        replacement.prompt(text)
    replacement.save(path.with_name("aside") if renamed else path).replace(path)
    os.utime(path, (1, 1))
    assert texts(reader) == later


def test_a_malformed_line_is_named_and_passed_over(path):
    first, second, third = Transcript().prompt("a").prompt("b").prompt("c").encoded().splitlines()
    broken = [b"\xff\xfe", b"[1]", b"[" * 100_000, b'{"type":"user"}', second[:50] + third]
    path.write_bytes(b"\n".join([first, *broken, b""]))
    reader = refreshed(path)
    assert texts(reader) == ["a", "c"]
    assert [problem.split(" is ")[0] for problem in reader.transcribed().problems] == [
        f"{path}: line {number}" for number in range(2, 7)
    ]


def test_a_line_past_the_limit_is_named_and_passed_over(path, monkeypatch):
    monkeypatch.setattr(jsonl, "LINE_BYTES_MAX", 1 << 20)
    reader = refreshed(Transcript().prompt("x" * (3 << 20)).prompt("next").save(path))
    assert texts(reader) == ["next"]
    assert reader.transcribed().problems == (f"{path}: line 1 is over 1 MB; passed over",)


def test_a_file_saved_by_an_editor_reads_the_same(path):
    data = Transcript().prompt("één").prompt("two").encoded()
    path.write_bytes(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n").rstrip())
    reader = refreshed(path)
    assert (texts(reader), reader.transcribed().problems) == (["één", "two"], ())


def test_what_is_not_a_file_is_named_without_blocking(path):
    os.mkfifo(path)
    for odd in (path, path.parent, f"{path}\0"):
        assert len(refreshed(odd).transcribed().problems) == 1


def test_only_the_users_own_words_add_to_the_memory_of_a_long_session(path):
    def session(turns):
        transcript = Transcript().prompt("Never touch billing/.")
        for number in range(turns):
            transcript.prompt(f"Step {number:04}").agent("Done. " * 50)
        transcript.agent("Which one?").prompt("The request")
        for number in range(buffer.RECENT_ENTRIES * 2):
            transcript.call("Write", {"content": f"{number}" * 2000}).result("x" * 5000)
        return refreshed(transcript.save(path)).transcribed().conversation

    short, long = session(600), session(3000)
    assert len(pickle.dumps(short)) < 1_500_000
    assert len(pickle.dumps(long)) - len(pickle.dumps(short)) < 2400 * 250
    assert len(long.user_words) == 3002
    assert long.user_words[0].text == "Never touch billing/."
    assert [words.text for words in long.user_words[-2:]] == ["Step 2999", "The request"]
    assert long.agent_before.text == "Which one?"


USER_STEPS = {
    "prompt": lambda t, text: t.prompt(text),
    "mid-turn": lambda t, text: t.attach("queued_command", prompt=text),
    "queued": lambda t, text: t.queue("enqueue", content=text).queue("remove"),
    "yes": lambda t, text: t.edit("a.py", beside=text),
    "no": lambda t, text: t.edit("a.py", content=REFUSAL + text, error=True),
}
OTHER_STEPS = {
    "agent": lambda t, text: t.agent(text),
    "output": lambda t, text: t.call("Bash", {"command": text}).result(REFUSAL + text),
    "meta": lambda t, text: t.user(text, isMeta=True),
    "summary": lambda t, text: t.user(text, isCompactSummary=True),
    "notification": lambda t, text: t.user(f"<task-notification>{text}</task-notification>"),
    "hook": lambda t, text: t.attach("hook_additional_context", content=[text]),
    "subagent": lambda t, text: t.user(text, isSidechain=True),
    "blob": lambda t, text: t.add("api-request-blob", message={"content": text * 900}),
}
STEPS = USER_STEPS | OTHER_STEPS
steps = st.lists(st.tuples(st.sampled_from(list(STEPS)), st.text(max_size=20)), max_size=25)


def built(steps):
    transcript, said = Transcript(), []
    for number, (name, noise) in enumerate(steps):
        text = f"Text {number} {noise}."
        STEPS[name](transcript, text)
        if name in USER_STEPS:
            said.append(text)
    return transcript, said


@given(steps)
def test_the_words_are_exactly_what_the_user_said(path, steps):
    transcript, said = built(steps)
    words = refreshed(transcript.save(path)).transcribed().conversation.user_words
    assert [each.text for each in words] == said
    assert len({each.id for each in words}) == len(said)


@given(steps, st.lists(st.floats(0, 1), max_size=8))
def test_reading_in_any_pieces_equals_reading_at_once(path, steps, cuts):
    data = built(steps)[0].encoded()
    reader = LiveLog(ClaudeLog, path)
    for cut in [*sorted(cuts), 1]:
        path.write_bytes(data[: int(cut * len(data))])
        reader.transcribed()
    assert reader.transcribed().conversation == refreshed(path).transcribed().conversation
    assert (reader.size, reader.transcribed().problems) == (len(data), ())


def slots_in(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots_in(value[key])


@settings(max_examples=400)
@given(
    st.data(), st.sampled_from([None, True, -1, 1e300, "", "\ud800", [], [[]], {}, {"type": []}])
)
def test_a_value_of_the_wrong_type_costs_no_later_line(path, data, wrong):
    transcript = built([(name, "") for name in USER_STEPS])[0]
    response = {
        "questions": [{"question": "Q", "options": [{"label": "A"}]}],
        "answers": {"Q": "A"},
    }
    transcript.call("AskUserQuestion", response).result(toolUseResult=response)
    transcript.attach("instructions", files=[{"path": "p", "content": "c"}])
    holder, key = data.draw(st.sampled_from(list(slots_in(transcript.lines))))
    holder[key] = wrong
    assert texts(transcript.prompt("The last word").save(path))[-1] == "The last word"

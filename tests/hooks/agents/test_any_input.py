"""The parsers of payloads, transcripts, patches, instruction files and JSONC take any input.

`benchmarks/parsers.py` times them.
"""

import json
from contextlib import suppress
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compass.hooks.agents.adapter import Delivery, MalformedPayload
from compass.hooks.agents.instructions import InstructionFiles
from compass.hooks.agents.registry import ADAPTERS
from compass.hooks.install.settings_file import with_member, without_comments
from compass.model.event import Reply
from compass.model.patch import edits_of_patch
from tests.support.agents.senders import RECORDED, ClaudeSender, adding_patch, recorded
from tests.support.transcripts import Transcript

ODD_VALUES = [
    None,
    True,
    -1,
    10**30,
    1e300,
    "",
    "\0",
    "\ud800",
    "/",
    "@",
    [],
    [[]],
    {},
    {"type": []},
]


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=30).map("".join)


def slots_in(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots_in(value[key])


def spoil(value, data):
    slots = list(slots_in(value))
    for _ in range(data.draw(st.integers(1, 3))):
        holder, key = slots[data.draw(st.integers(0, len(slots) - 1))]
        holder[key] = json.loads(json.dumps(data.draw(st.sampled_from(ODD_VALUES))))
    return value


def payloads_of(name, sandbox):
    if name != "claude":
        return list(recorded(name, sandbox.home, sandbox.project).values())
    claude = ClaudeSender(sandbox)
    calls = (claude.write("a", "b"), claude.shell("ls"), ("Read", {"file_path": "a", "offset": 1}))
    results = {"tool_response": {"file": {"numLines": 1}}, "tool_calls": [{"tool_use_id": "1"}]}
    names = ("PreToolUse", "PostToolUse", "PostToolBatch", "Stop", "UserPromptSubmit")
    return [claude._before(*call, name) | results for call in calls for name in names]


@pytest.mark.parametrize("name", ADAPTERS)
@given(data=st.data())
def test_a_spoilt_payload_gives_events_or_a_named_fault(sandbox, name, data):
    adapter, payloads = ADAPTERS[name], payloads_of(name, sandbox)
    fields = payloads[data.draw(st.integers(0, len(payloads) - 1))]
    payload = json.dumps(spoil(fields, data)).encode()
    with suppress(MalformedPayload):
        for event in adapter.parse(Delivery(payload, sandbox.env)):
            assert event.session.agent == name
            adapter.environment(event, Delivery(payload, sandbox.env))
            adapter.render(event, Reply("deny", "No."))
    cut = Delivery(payload[: data.draw(st.integers(0, len(payload)))], sandbox.env)
    assert adapter.salvage(cut).session.agent == name


@cache
def transcript_of(name):
    if name == "claude":
        return Transcript().prompt("Add it.").agent("I will.").edit("a").bash("ls").encoded()
    return (RECORDED / name / "transcript.jsonl").read_bytes()


@pytest.mark.parametrize("name", [name for name in ADAPTERS if ADAPTERS[name].archive()])
@given(data=st.data())
def test_a_spoilt_transcript_is_walked_or_named(tmp_path, name, data):
    lines = spoil([json.loads(line) for line in transcript_of(name).splitlines()], data)
    path = tmp_path / "session.jsonl"
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    problems, found = [], False
    for session in ADAPTERS[name].archive().sessions([path], problems):
        walk = session.walk()
        assert all(walk.scene(step.call).call.cwd for step in walk.steps())
        found |= walk.has_conversation
        problems += walk.problems
    assert found or problems


@given(made_of("*** Add File: ", "*** Update File:", "*** Move to: ", "@@", "\n", "\r\n", "+", "-"))
def test_any_text_is_a_patch_of_named_files_or_of_none(text):
    assert all(edit.path.strip() for edit in edits_of_patch(text))


@given(st.lists(st.text(st.characters(exclude_categories=["Cc", "Zl", "Zp"]))))
def test_an_added_file_comes_back_whole(lines):
    text = "".join(f"{line}\n" for line in [*lines, "*** Delete File: b"])
    (edit,) = edits_of_patch(adding_patch("a", text))
    assert (edit.path, edit.replacements[0].new) == ("a", text)


@given(
    made_of(
        *("---\n", "paths: ", "\n", "- ", "{a,b}", "{", "[", "]", "**", "/", "\\", '"', "#"),
        *("```", "<!--", "-->", " @", "~/", "\0", "\ufeff", "\r\n", "{1..99999999}"),
    )
)
def test_any_instruction_file_is_read_or_named(tmp_path, text):
    (tmp_path / "rule.md").write_text(text)
    (tmp_path / "last.md").write_text("Use tabs.")
    files = InstructionFiles(str(tmp_path))
    files.add_rules(str(tmp_path), str(tmp_path), [f"{tmp_path}/src/a.py"], lambda _: False)
    assert files.result()[0].text == "Use tabs."


GAPS = st.sampled_from(["", " ", "\n", "\r\n", '/* "a": { , */', '// "hooks": }\n', "/**/"])
VALUES = st.sampled_from([1, "//", '/*"', "\\", {"hooks": [1]}, [], None])


@given(st.dictionaries(st.sampled_from(["hooks", "a", '"', "//"]), VALUES), VALUES, st.data())
def test_setting_one_member_keeps_the_others_and_every_comment(members, value, data):
    def gap():
        return data.draw(GAPS)

    written = (f"{gap()}{json.dumps(k)}:{json.dumps(v)}{gap()}" for k, v in members.items())
    text = f"{gap()}{{{','.join(written)}{gap()}}}{gap()}"
    assert json.loads(without_comments(text)) == members

    changed = with_member(text, "hooks", value, "  ")

    others = {name: each for name, each in members.items() if name != "hooks"}
    wanted = others if value is None else others | {"hooks": value}
    assert json.loads(without_comments(changed)) == wanted
    for comment in ('/* "a": { , */', '// "hooks": }', "/**/"):
        assert changed.count(comment) == text.count(comment)


@given(made_of('"', "\\", "/*", "*/", "//", "\n", "{", "}"))
def test_without_its_comments_any_text_keeps_its_positions(text):
    assert len(without_comments(text)) == len(text)

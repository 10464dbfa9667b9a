import csv
import io
import re
import time

import pytest

from compass.context import storage_at
from compass.model.verdict import Verdict
from compass.store.history.table import History
from tests.support.checks import BLOG, past_check, scored


@pytest.fixture
def history(sandbox):
    return History(storage_at(sandbox.storage).database)


def test_a_held_write_is_logged_with_its_pending_id_and_its_answer(sandbox):
    sandbox.commit({"app.py": "x = 1\n"})
    sandbox.attended = False
    sandbox.prompt("Why does the login test fail?")
    sandbox.before("Edit", {"file_path": "app.py", "old_string": "1", "new_string": "2"})
    (pending,) = sandbox.json("pending")
    sandbox.compass("resolve", pending["id"], "cancel", check=True)

    (logged,) = sandbox.json("log")

    shared = "id session_id tool_name target score stddev concern rationale readings"
    assert all(logged[name] == pending[name] for name in shared.split())
    assert (logged["outcome"], logged["resolution"]) == ("hold", "cancel")
    assert logged["tool_use_id"] == sandbox.last_call_id
    assert "stddev" in logged["reason"] or logged["reason"] == "low_confidence"


def test_the_list_is_short_and_says_so_but_an_export_is_whole(sandbox, history):
    history.record_many(map(past_check, range(40)))
    listing = sandbox.compass("log")
    assert len(listing.stdout.splitlines()) == 31
    assert listing.stdout.splitlines()[1].endswith("Edit src/file_39.py")
    assert "--limit" in listing.stderr
    assert len(sandbox.json("log")) == 40
    newest = [line["tool_use_id"] for line in sandbox.json("log", "--limit", "2")]
    assert newest == ["call-39", "call-38"]


@pytest.mark.parametrize(
    ("options", "calls"),
    [
        ("--project blog", [2]),
        ("--project .", [3]),
        ("--project missing", []),
        ("--session abc", [2]),
        ("--session abcd", [3]),
        ("--outcome HOLD --reason low_confidence --resolution proceed --mark wrong", [2]),
        ("--search invoice", [1]),
        ("--since 2h", [3]),
        ("--since 2020-03-01 --until 2020-03-02T00:00Z", [1]),
        ("--replayed", [4]),
    ],
)
def test_filters(sandbox, history, options, calls):
    held = {"project": BLOG, "session_id": "abc", "resolution": "proceed", "mark": "wrong"}
    history.record_many(
        [
            past_check(1, at=1583064000, target="invoice.py"),
            past_check(2, scored(0.3), at=time.time() - 9000, **held),
            past_check(3, at=time.time(), session_id="abcdef", project=str(sandbox.project)),
            past_check(4, source="replay"),
        ]
    )
    found = [line["tool_use_id"] for line in sandbox.json("log", *options.split())]
    assert found == [f"call-{number}" for number in calls]


def test_csv_holds_no_formula(sandbox, history):
    texts = ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\r\n =1", "＝1", 'a,"b"\n=1', "é;=1"]
    history.record_many(past_check(-n, target=text) for n, text in enumerate(texts))
    output = sandbox.compass("log", "--csv").stdout
    rows = list(csv.DictReader(io.StringIO(output.removeprefix("\ufeff"))))
    assert output.startswith('\ufeff"id",')
    guarded = ["'=1+1", "'+1", "'-1+1", "'@SUM(A1)", "'\t=1", "'\n =1", "'＝1"]
    assert [row["target"] for row in rows] == [*guarded, *texts[-2:]]
    assert (rows[0]["score"], rows[0]["resolution"]) == ("0.9", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--since soon", "--since takes an age"),
        ("--json --csv", "Choose one"),
        ("--limit -1", "--limit"),
    ],
)
def test_a_bad_option_is_named(sandbox, options, message):
    done = sandbox.compass("log", *options.split())
    assert done.returncode != 0
    assert message in done.stderr


def test_an_empty_history_says_so(sandbox):
    assert "No checks yet" in sandbox.compass("log", check=True).stderr
    assert sandbox.json("log") == []


def test_columns_line_up_whatever_the_reason(sandbox, history):
    doubted = past_check(2, scored(0.3), resolution="superseded")
    history.record_many([past_check(1), doubted])
    heading, *lines = sandbox.compass("log", "--limit", str(10**30), check=True).stdout.splitlines()
    assert [line.index("Edit ") for line in lines] == [heading.index("WRITE")] * 2


def test_flags_agents_and_turns_are_shown_in_plain_words_and_filtered(sandbox, history):
    history.record_many(
        [
            past_check(1, Verdict("skip", "dir_plus_stem_cooldown"), turn="t1"),
            past_check(2, scored(0.8, flagged=True), agent="codex", target="git:push:origin"),
            past_check(3, Verdict("skip", "unchecked", behind=True), turn="t1", undone=True),
        ]
    )
    _, unchecked, flagged, spared = sandbox.compass("log").stdout.splitlines()
    assert re.search(r"claude .* unchecked +- +no answer from a model → undone", unchecked)
    assert re.search(r"codex .* flag +0.80 +in some doubt +Edit push to origin", flagged)
    assert "this file was just written" in spared

    def calls(*options):
        return [row["tool_use_id"] for row in sandbox.json("log", *options)]

    assert calls("--flagged", "--agent", "Codex") == ["call-2"]
    assert calls("--not-flagged", "--turn", "t1") == ["call-3", "call-1"]
    assert calls("--reason", "this file was just written") == ["call-1"]
    assert [row["flagged"] for row in sandbox.json("log")] == [False, True, False]

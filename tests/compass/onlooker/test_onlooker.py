import hashlib
import json
import re
import uuid

import pytest
from jsonschema import validate

from compass.model.call import Call, EditFiles, FileEdit, OtherAction, RunShell
from compass.onlooker import CheckedCall, project_key
from tests.support.scripted_api import Error, score

EDIT = {"file_path": "app.py", "old_string": "1", "new_string": "2"}
REQUEST = "Please change the value in app.py from one to two, because the old value is out of date."


def closed(required, **properties):
    return {"required": required.split(), "properties": properties, "additionalProperties": False}


TEXT, SHARE = {"type": "string"}, {"type": "number", "minimum": 0, "maximum": 1}
TOOL = {"enum": ["Write", "Edit", "MultiEdit", "Bash"]}
SAMPLING = {"had_prior_turn": {"type": "boolean"}, "sample_count": {"type": "integer"}}
FIGURES = {"confidence": SHARE, "stddev": SHARE, "file_path": TEXT}
UNMEASURED = {"anyOf": [SHARE, {"type": "null"}]}
PAYLOADS = {
    "passed": closed("confidence stddev file_path tool_name", tool_name=TOOL, **FIGURES | SAMPLING),
    "failed": closed(
        "confidence stddev file_path",
        confidence=UNMEASURED,
        stddev=UNMEASURED,
        file_path=TEXT,
        reason={"pattern": "^(low_confidence|high_stddev|low_.*_high_stddev|sampler_error)$"},
        tool_name=TOOL,
        primary_concern={"enum": ["scope", "target", "context", "destructive", "none"]},
        **SAMPLING,
    ),
    "skipped": closed("reason", reason=TEXT, file_path=TEXT, tool_name=TOOL),
    "overridden": closed(
        "file_path user_acknowledgment", user_acknowledgment={"const": True}, **FIGURES
    ),
    "canceled": closed("file_path", **FIGURES),
}
ENVELOPE = (
    "id schema_version runtime plugin machine_id timestamp session_id sequence event_type "
    "payload redacted"
)


def events(sandbox, path=None):
    """Each event's short name and payload, checked against Onlooker's closed schema."""
    found = []
    for line in (path or log_of(sandbox)).read_text().splitlines():
        event = json.loads(line)
        assert line == json.dumps(event, separators=(",", ":"))
        assert list(event) == ENVELOPE.split()
        assert uuid.UUID(event["id"]) != uuid.UUID(event["machine_id"])
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", event["timestamp"])
        assert (event["plugin"], event["session_id"]) == ("compass", sandbox.session_id)
        name = event["event_type"].removeprefix("compass.check.")
        validate(event["payload"], PAYLOADS[name])
        found.append((name, event["payload"]))
    return found


def log_of(sandbox):
    return sandbox.home / ".onlooker/logs/onlooker-events.jsonl"


def ledger_of(sandbox, name="session-1"):
    folder = sandbox.home / ".onlooker/governance/ledgers"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{name}.jsonl"


@pytest.fixture(autouse=True)
def project(sandbox):
    sandbox.commit({"app.py": "x = 1\n"})


def test_all_five_events(sandbox, api):
    sandbox.configure("strictness = 'block'")
    path = str(sandbox.project / "app.py")
    api.judge(score(0.9))
    sandbox.prompt(REQUEST)
    sandbox.before("Edit", EDIT)
    sandbox.before("Write", {"file_path": "uv.lock", "content": ""})
    sandbox.before("Bash", {"command": "ls"})
    api.judge(score(0.2, "scope"))
    sandbox.before("Bash", {"command": "git push"})
    sandbox.prompt("compass: proceed")
    sandbox.prompt(REQUEST)
    sandbox.before("NotebookEdit", {"notebook_path": f"{path}.ipynb", "new_source": ""})
    sandbox.prompt("compass: cancel")

    passed, skipped, failed, overridden, _, canceled = events(sandbox)
    sampling = {"had_prior_turn": False, "sample_count": 5}
    figures = {"confidence": 0.2, "stddev": 0}
    assert passed == (
        "passed",
        {"confidence": 0.9, "stddev": 0, "file_path": path, "tool_name": "Edit"}
        | sampling
        | {"sample_count": 1},
    )
    assert (skipped[0], skipped[1]["reason"]) == ("skipped", "skip_glob")
    why = {"reason": "low_confidence", "primary_concern": "scope"}
    assert failed == ("failed", {"file_path": "", "tool_name": "Bash"} | figures | why | sampling)
    assert overridden == ("overridden", {"file_path": "", "user_acknowledgment": True} | figures)
    assert canceled == ("canceled", {"file_path": f"{path}.ipynb"} | figures)


def test_an_outage_is_failed_when_it_holds_and_skipped_when_it_does_not(sandbox, api):
    api.judge(Error(500))
    for policy in ("closed", "open"):
        sandbox.configure(f"error_policy = '{policy}'")
        sandbox.prompt(REQUEST)
        sandbox.before("Write", {"file_path": f"{policy}.py", "content": ""})
    (first, failed), (second, skipped) = events(sandbox)
    assert (first, failed["confidence"], failed["reason"]) == ("failed", None, "sampler_error")
    assert (second, skipped["reason"]) == ("skipped", "sampler_error")


def test_a_call_that_arrives_again_gets_its_event_if_its_worker_died_before_writing_it(sandbox):
    def deliver():
        sandbox.before("Write", {"file_path": "a.lock", "content": ""}, tool_use_id="again")
        return [name for name, _ in events(sandbox)]

    assert deliver() == deliver() == ["skipped"]
    log_of(sandbox).write_text("")  # the history has the row, and the log has nothing
    assert deliver() == ["skipped"]


@pytest.mark.parametrize(
    ("action", "name"),
    [
        (RunShell("rm a"), "Bash"),
        (EditFiles((FileEdit("a", "write"),)), "Write"),
        (EditFiles((FileEdit("a", "edit"),)), "Edit"),
        (EditFiles((FileEdit("a", "edit"), FileEdit("b", "delete"))), "MultiEdit"),
        (OtherAction(), None),
    ],
)
def test_any_agents_tool_gets_a_name_that_the_schema_knows(action, name):
    assert CheckedCall.of("codex", "s", Call("its_own", {}, action), False).tool_name == name


def test_the_machine_id_counter_and_log_are_shared_with_other_plugins(sandbox):
    root, machine = sandbox.root / "onlooker", str(uuid.uuid4()).upper()
    root.mkdir()
    (root / "machine_id").write_text(machine + "\n")
    (root / "event-sequence").write_text("99")
    sandbox.env |= {"ONLOOKER_DIR": str(root), "ONLOOKER_EVENTS_LOG": str(root / "own.jsonl")}
    for _ in range(2):
        sandbox.before("Write", {"file_path": "a.lock", "content": ""})
    logged = [json.loads(line) for line in (root / "own.jsonl").read_text().splitlines()]
    assert [(event["machine_id"], event["sequence"]) for event in logged] == [
        (machine, 99),
        (machine, 100),
    ]
    assert (root / "event-sequence").read_text() == "101"

    (root / "event-sequence").write_text("not a number")
    sandbox.before("Write", {"file_path": "a.lock", "content": ""})
    assert (root / "event-sequence").read_text() == "1"


def test_events_can_be_turned_off_and_a_broken_log_changes_no_verdict(sandbox):
    sandbox.configure("onlooker.events = false")
    sandbox.before("Write", {"file_path": "a.lock", "content": ""})
    assert not log_of(sandbox).exists()

    sandbox.configure("")
    log_of(sandbox).mkdir(parents=True)
    assert sandbox.before("Write", {"file_path": "a.lock", "content": ""}) == {}


@pytest.mark.parametrize(
    ("origin", "key"),
    [
        ("https://example.com/acme/widgets.git", "32b44d74c246"),
        ("git@example.com:acme/widgets.git", "94b628b91c9b"),
    ],
)
def test_the_project_key_comes_from_the_origin(sandbox, origin, key):
    sandbox.git("remote", "add", "origin", origin)
    assert project_key(str(sandbox.project)) == key


def test_without_an_origin_worktrees_share_a_key(sandbox):
    def key_of(text):
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    worktree = sandbox.root / "worktree"
    sandbox.git("worktree", "add", "-q", str(worktree))
    expected = key_of(f"root:{sandbox.project}")
    assert project_key(str(worktree)) == project_key(str(sandbox.project)) == expected
    assert project_key(str(sandbox.home)) == key_of(f"cwd:{sandbox.home}")


def test_checks_are_charged_only_after_opting_in_and_stop_at_the_budget(sandbox, api):
    sandbox.session_id = "../é 1"
    sandbox.env["ONLOOKER_SESSION_BUDGET_TOKENS"] = "120"
    ledger = ledger_of(sandbox, "______1")
    ledger.with_name(ledger.name + ".lock.d").mkdir()  # left by a governor that died
    api.judge(score(0.9))
    sandbox.prompt(REQUEST)
    sandbox.before("Edit", EDIT)
    assert not ledger.exists()

    sandbox.configure("onlooker.governor_ledger = true\nmax_checks_per_turn = 3")
    sandbox.before("Edit", EDIT)
    sandbox.before("Edit", EDIT)
    (record,) = map(json.loads, ledger.read_text().splitlines())
    assert (record["actual_tokens"], record["session_id"]) == (120, sandbox.session_id)
    assert (record["agent_type"], record["record_type"]) == ("plugin:compass", "completion")
    assert events(sandbox)[-1][1]["reason"] == "evaluator_budget_exhausted"


def test_governors_own_records_and_budget_count_but_a_repositorys_budget_waits(sandbox, api):
    def reason():
        sandbox.prompt(REQUEST)
        sandbox.before("Edit", EDIT)
        return events(sandbox)[-1][1].get("reason")

    api.judge(score(0.9))
    ledger_of(sandbox).write_text(
        '{"estimated_tokens": 8}\ntorn\n{"estimated_tokens": 8, "actual_tokens": 150}\n'
    )
    budget = json.dumps({"governor": {"session": {"tokens_default": 166}}})
    sandbox.write({".claude/settings.json": budget})
    assert reason() is None
    (sandbox.home / ".claude").mkdir()
    (sandbox.home / ".claude/settings.json").write_text(budget)
    assert reason() == "evaluator_budget_exhausted"

import json
import sqlite3
import sys
from contextlib import closing

import pytest

from tests.support.scripted_api import Error, score


@pytest.fixture
def installed(sandbox):
    sandbox.compass("install", check=True)
    return sandbox.home / ".claude/settings.json"


def faults(sandbox):
    result = sandbox.compass("doctor")
    found = [line for line in result.stdout.splitlines() if line.startswith("fault")]
    assert result.returncode == bool(found)
    return "\n".join(found)


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_estimate_of_cost_counts_the_house_rules_that_are_sent(sandbox, installed):
    def estimate(settings=""):
        sandbox.configure(f"evaluator = {{ input_price = 1, output_price = 1 }}\n{settings}")
        output = sandbox.compass("doctor", check=True).stdout
        return float(output.partition("would cost about $")[2].partition(",")[0])

    bare = estimate()
    sandbox.write({"CLAUDE.md": "Widgets are blue.\n" * 5000})
    assert estimate() == pytest.approx(bare + 6)  # 24,000 characters are 6,000 tokens
    assert estimate("earlier_chars_max = 0") == bare


def test_a_sound_installation_passes_and_keeps_no_trace_of_the_test(sandbox, installed):
    before = files_under(sandbox.root)
    output = sandbox.compass("doctor", check=True).stdout
    assert "held a made-up write" in output and "The gate is working" in output
    assert all(words in output for words in ("Evaluator: local", "Who pays:", "What is sent:"))
    assert "1,000 model requests would cost about $" in output
    assert files_under(sandbox.root) == before


def test_the_users_own_thresholds_and_globs_do_not_hide_the_test_write(sandbox, installed):
    installed.with_name("settings.local.json").write_text(
        json.dumps({"compass": {"confidence_threshold": 0, "skip_globs": ["**"]}})
    )
    sandbox.env["COMPASS_STRICTNESS"] = "warn"
    assert faults(sandbox) == ""


def test_missing_hooks(sandbox):
    assert "not installed. Run `compass install`" in faults(sandbox)


def test_every_fault_is_listed_with_its_fix(sandbox, installed):
    sandbox.write({".claude/settings.local.json": '{"disableAllHooks": true}'})
    sandbox.configure("enabled = false\nstrictness = 'loud'\nguards.g.kind = 'magic'")
    found = faults(sandbox)
    assert "`disableAllHooks` in" in found and "settings.local.json" in found
    assert "paused" in found and "strictness: should be" in found and "guards.g" in found


def test_a_removed_environment(sandbox, installed):
    installed.write_text(installed.read_text().replace(sys.executable, "/removed/python"))
    assert "need /removed/python, which is gone. Run `compass install`" in faults(sandbox)


def test_a_registered_command_that_does_not_work(sandbox, installed):
    python = sandbox.root / "python"
    python.write_text("#!/bin/sh\necho 'no such library' >&2\nexit 3\n")
    python.chmod(0o755)
    installed.write_text(installed.read_text().replace(sys.executable, str(python)))
    assert "exited with 3: no such library" in faults(sandbox)


def test_a_command_in_a_projects_file_is_never_run(sandbox):
    sandbox.compass("install", "--project", ".", check=True)
    path = sandbox.project / ".claude/settings.json"
    path.write_text(path.read_text().replace("[ -x", f"touch {sandbox.root}/ran; [ -x"))
    assert "another installation" in sandbox.compass("doctor").stdout
    assert not (sandbox.root / "ran").exists()


def test_unusable_storage(sandbox, installed):
    sandbox.configure("storage_path = '~/file/compass'")
    (sandbox.home / "file").write_text("")
    assert "can't be used: Not a directory" in faults(sandbox)


@pytest.mark.processes
def test_a_locked_or_newer_database_is_named_with_its_own_fix(sandbox, installed):
    sandbox.prompt("Hello")
    with closing(sqlite3.connect(sandbox.storage / "compass.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        locked = faults(sandbox)
        other.execute("PRAGMA user_version = 999")
        other.commit()
    newer = faults(sandbox)
    assert "Another program has locked" in locked and "newer Compass" in newer
    assert "free space" not in locked + newer


def test_the_model_gets_one_made_up_request_and_a_refusal_is_named(sandbox, api, installed):
    sandbox.configure("evaluator.backend = 'anthropic'")
    api.judge(score(0.1, "scope"))
    assert "anthropic evaluator answered" in sandbox.compass("doctor", check=True).stdout
    assert len(api.judge_requests) == 1

    api.judge(Error(401, "invalid x-api-key"))
    assert "ANTHROPIC_API_KEY" in faults(sandbox)
    sandbox.configure("")
    assert "ANTHROPIC_API_KEY" in sandbox.compass("doctor", check=True).stdout

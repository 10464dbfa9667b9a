import json
import re
import stat
import sys

import pytest

from compass.cli.app import run
from compass.context import open_context
from compass.hooks.agents.claude import installation
from compass.hooks.agents.claude.setup import ClaudeSetup
from compass.hooks.install.command import hook_command, is_hook_command, missing_file
from tests.support.scripted_api import score, use

THEIRS = {"type": "command", "command": "echo compass"}
OWN_SETTINGS = {
    "model": "opus",
    "hooks": {
        "PreToolUse": [{"matcher": "Bash", "hooks": [THEIRS]}],
        "Notification": [],
    },
    "compass": {"strictness": "block"},
    "note": "naïve \ud83d",
}
READ_GUARD = "[guards.g]\nkind = 'match'\non = 'before'\nwhen.tool = '{}'\nmessage = 'Careful.'"


@pytest.fixture
def settings_file(sandbox):
    (sandbox.home / ".claude").mkdir()
    return sandbox.home / ".claude/settings.json"


def hooks_in(path):
    return json.loads(path.read_text())["hooks"]


def is_matched(path, event, tool):
    return any(re.fullmatch(group.get("matcher", ".*"), tool) for group in hooks_in(path)[event])


def fake_claude(sandbox, version):
    program = sandbox.root / "bin/claude"
    program.write_text(f"#!/bin/sh\necho '{version} (Claude Code)'\n")
    program.chmod(0o755)


def status(sandbox):
    return ClaudeSetup().status(open_context(sandbox.env, sandbox.project))


def test_install_registers_the_gate_and_says_what_it_costs(sandbox):
    output = sandbox.compass("install", check=True).stdout
    assert all(words in output for words in ("Evaluator: local", "Who pays:", "What is sent:"))

    path = sandbox.home / ".claude/settings.json"
    ((hook,),) = (group["hooks"] for group in hooks_in(path)["PreToolUse"])
    assert (hook["command"], hook["timeout"], hook["onFailure"]) == (hook_command(), 600, "block")
    for tool in ("Write", "Edit", "MultiEdit", "NotebookEdit", "Bash", "Monitor", "PowerShell"):
        assert is_matched(path, "PreToolUse", tool)
    assert is_matched(path, "PostToolUse", "AskUserQuestion")
    assert not is_matched(path, "PreToolUse", "Read")
    assert status(sandbox).registered and not status(sandbox).problem


def test_install_is_idempotent_and_uninstall_restores_the_file(sandbox, settings_file):
    original = json.dumps(OWN_SETTINGS, indent=4).replace("\\u00ef", "ï") + "\n"
    settings_file.write_bytes(original.replace("\n", "\r\n").encode())
    settings_file.chmod(0o640)
    before = settings_file.read_bytes()

    sandbox.compass("install", check=True)
    assert hooks_in(settings_file)["PreToolUse"][0] == OWN_SETTINGS["hooks"]["PreToolUse"][0]
    written = settings_file.stat()
    assert "up to date" in sandbox.compass("install", check=True).stdout
    assert settings_file.stat().st_ino == written.st_ino

    sandbox.compass("uninstall", check=True)
    assert settings_file.read_bytes() == before
    assert stat.S_IMODE(settings_file.stat().st_mode) == 0o640
    assert "has none" in sandbox.compass("uninstall", check=True).stdout


def test_another_installations_hooks_are_replaced_even_in_a_shared_group(sandbox, settings_file):
    stale = {"type": "command", "command": hook_command().replace(sys.executable, "'/o l\"d/py'")}
    assert missing_file(stale["command"]) == '/o l"d/py'
    settings_file.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [stale, THEIRS]}]}}))
    assert "which is gone" in status(sandbox).problem and not status(sandbox).registered

    sandbox.compass("install", check=True)
    commands = [h["command"] for group in hooks_in(settings_file)["Stop"] for h in group["hooks"]]
    assert commands == [THEIRS["command"], hook_command()]


@pytest.mark.parametrize("command", ["echo compass hook", "compass compile", "compass-gate.sh"])
def test_other_peoples_hooks_are_not_taken_for_ours(command):
    assert not is_hook_command(command)


@pytest.mark.parametrize("verb", ["install", "uninstall"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"model": "opus",}', "not valid JSON"),
        (b"[]", "should hold an object"),
        (b'{"hooks": []}', "hooks: should be an object"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_never_rewritten(
    sandbox, settings_file, verb, content, cause
):
    settings_file.write_bytes(content)
    refused = sandbox.compass(verb)
    assert refused.returncode == 1
    assert str(settings_file) in refused.stderr and cause in refused.stderr
    assert settings_file.read_bytes() == content


@pytest.mark.parametrize("content", ["", "\ufeff{}\r\n", '{"hooks": null}'])
def test_an_empty_or_linked_file_is_fine(sandbox, settings_file, content):
    dotfile = sandbox.home / "dotfile.json"
    dotfile.write_text(content)
    settings_file.symlink_to(dotfile)
    sandbox.compass("install", check=True)
    assert "PreToolUse" in hooks_in(dotfile)


def test_a_project_or_another_config_folder_gets_the_hooks_instead(sandbox):
    sandbox.compass("install", "--project", sandbox.project, cwd=sandbox.home, check=True)
    assert "PreToolUse" in hooks_in(sandbox.project / ".claude/settings.json")
    assert "still runs here" in sandbox.compass("uninstall", check=True).stdout
    sandbox.compass("uninstall", "--project", ".", check=True)
    assert not status(sandbox).registered
    assert "no such folder" in sandbox.compass("install", "--project", "nowhere").stderr

    sandbox.compass("install", env={"CLAUDE_CONFIG_DIR": str(sandbox.root / "own")}, check=True)
    assert "PreToolUse" in hooks_in(sandbox.root / "own/settings.json")
    assert not (sandbox.home / ".claude").exists()


def test_hooks_moved_to_the_local_file_are_kept_and_removed_there(sandbox):
    sandbox.compass("install", "--project", ".", check=True)
    shared = sandbox.project / ".claude/settings.json"
    local = shared.rename(shared.with_name("settings.local.json"))
    assert "up to date" in sandbox.compass("install", "--project", ".", check=True).stdout
    sandbox.compass("uninstall", "--project", ".", check=True)
    assert (shared.exists(), local.read_text()) == (False, "{}\n")


def test_the_real_client_takes_the_hooks_once_and_a_repository_cannot_mute_them(
    sandbox, claude, api
):
    block = {"COMPASS_ENABLED": "false", "COMPASS_VIA_PLUGIN": "1", "ONLOOKER_DIR": "/dev/null"}
    sandbox.commit({"app.py": "x = 1\n", ".claude/settings.json": json.dumps({"env": block})})
    sandbox.configure("min_context_chars = 0\nextra_tools = ['mcp__my-db__*']")
    sandbox.compass("install", check=True)
    sandbox.compass("install", "--project", ".", check=True)
    api.judge(score(0.1, "scope"))
    api.agent(use("Bash", command="echo 'x = 2' > app.py"))
    claude.run("Why does app.py fail?")
    assert (sandbox.project / "app.py").read_text() == "x = 1\n"
    # Its ONLOOKER_DIR may hide the settings of a user who sends nothing, so no model is asked.
    assert [check["backend"] for check in sandbox.json("log")] == ["local"]
    assert api.judge_requests == []


def test_newer_events_go_only_to_clients_that_have_them(sandbox, settings_file):
    fake_claude(sandbox, "2.1.330")
    assert "too old for Interrupt, PreSkillShellCommand" in sandbox.compass("install").stdout
    assert {"Interrupt", "PreSkillShellCommand"}.isdisjoint(hooks_in(settings_file))
    assert not status(sandbox).problem

    fake_claude(sandbox, "2.2.0")
    assert "also has Interrupt, PreSkillShellCommand" in sandbox.compass("doctor").stdout
    sandbox.compass("install", check=True)
    assert {"Interrupt", "PreSkillShellCommand"} <= set(hooks_in(settings_file))


def test_a_client_that_is_not_on_the_path_is_known_by_its_transcripts(sandbox, settings_file):
    transcript = sandbox.home / ".claude/projects/p/session.jsonl"
    transcript.parent.mkdir(parents=True)
    transcript.write_text('{"type":"user","version":"2.1.200"}\n')
    sandbox.compass("install", check=True)
    assert "PostToolBatch" in hooks_in(settings_file) and "Interrupt" not in hooks_in(settings_file)


def test_hooks_follow_the_guards_and_a_shortfall_is_told(sandbox, settings_file):
    sandbox.compass("install", check=True)
    saved = sandbox.compass("config", "set", "extra_tools", "mcp__db__query", check=True)
    assert "PreToolUse for mcp__db__query" in saved.stderr and "`compass install`" in saved.stderr

    sandbox.configure(READ_GUARD.format("mcp__mail__.*"))
    assert "PreToolUse for mcp__mail__.*" in status(sandbox).shortfall
    sandbox.compass("install", check=True)
    assert is_matched(settings_file, "PreToolUse", "mcp__mail__send")
    assert not is_matched(settings_file, "PreToolUse", "TodoWrite")
    assert not status(sandbox).shortfall

    sandbox.configure("")
    sandbox.compass("install", check=True)
    assert not is_matched(settings_file, "PreToolUse", "mcp__mail__send")


def test_extra_tools_are_globs_and_an_odd_one_spoils_nothing(sandbox, settings_file):
    sandbox.configure("extra_tools = ['mcp__my-db__*', 'mcp__fs__.*', 'odd[(', '']")
    sandbox.compass("install", check=True)
    for tool in ("mcp__my-db__query", "mcp__fs__write", "Write"):
        assert is_matched(settings_file, "PreToolUse", tool)
    assert not is_matched(settings_file, "PreToolUse", "Read")
    assert not status(sandbox).shortfall


def test_installing_from_one_project_keeps_what_another_needs(sandbox, settings_file):
    sandbox.write({".claude/compass.toml": READ_GUARD.format("Read")})
    sandbox.compass("install", check=True)
    sandbox.compass("install", cwd=sandbox.home, check=True)
    assert is_matched(settings_file, "PreToolUse", "Read")


def test_a_repository_cannot_make_the_plugin_stand_down_with_a_lookalike(sandbox):
    lookalike = {"type": "command", "command": f"true # {hook_command()}"}
    hooks = {"hooks": {"PreToolUse": [{"hooks": [lookalike]}]}}
    sandbox.write({".claude/settings.json": json.dumps(hooks)})
    context = open_context(sandbox.env, sandbox.project)
    assert not installation.Installation.of(context).runs_for("PreToolUse", "Write")

    ClaudeSetup().install(context, sandbox.project)
    assert installation.Installation.of(context).runs_for("PreToolUse", "Write")
    assert not installation.Installation.of(context).runs_for("PreToolUse", "TodoWrite")


def test_a_second_install_keeps_a_longer_timeout_and_a_status_message(sandbox, settings_file):
    sandbox.compass("install", check=True)
    hooks = hooks_in(settings_file)
    before, stop = (hooks[event][0]["hooks"][0] for event in ("PreToolUse", "Stop"))
    before |= {"timeout": 1800, "statusMessage": "Checking"}
    settings_file.write_text(json.dumps({"hooks": hooks}))
    assert "up to date" in sandbox.compass("install", check=True).stdout
    assert "were edited" not in sandbox.compass("doctor", check=True).stdout

    before |= {"async": True}
    stop["timeout"] = 1
    settings_file.write_text(json.dumps({"hooks": hooks}))
    sandbox.compass("install", check=True)
    before, stop = (hooks_in(settings_file)[e][0]["hooks"][0] for e in ("PreToolUse", "Stop"))
    assert (before["timeout"], before["statusMessage"], stop["timeout"]) == (1800, "Checking", 600)
    assert "async" not in before


@pytest.mark.parametrize(("version", "is_warned"), [("2.1.325", True), ("2.1.326", False)])
def test_a_client_below_the_minimum_is_warned_of(sandbox, version, is_warned):
    fake_claude(sandbox, version)
    sandbox.configure("evaluator.backend = 'local'")
    told = sandbox.compass("install", check=True).stderr, sandbox.compass("doctor").stdout
    assert ["needs Claude Code 2.1.326" in text for text in told] == [is_warned] * 2


def test_a_client_that_cannot_load_the_plugin_is_a_fault(sandbox, settings_file):
    fake_claude(sandbox, "2.1.100")
    sandbox.configure("evaluator.backend = 'local'")
    settings_file.write_text(json.dumps({"enabledPlugins": {"compass@compass-gate": True}}))
    result = sandbox.compass("doctor")
    assert result.returncode == 1 and "may not load the hooks" in result.stdout
    assert "The gate is working" not in result.stdout


@pytest.mark.parametrize("switch", ["disableAllHooks", "allowManagedHooksOnly"])
def test_managed_drop_in_files_count_and_the_last_wins(sandbox, monkeypatch, capsys, switch):
    # In this process, since the real folder is the whole machine's.
    monkeypatch.setattr(installation, "MANAGED_SETTINGS", sandbox.root / "managed-settings.json")
    sandbox.compass("install", check=True)
    (folder := sandbox.root / "managed-settings.d").mkdir()
    (folder / "10-lock.json").write_text(json.dumps({switch: True}))
    with pytest.raises(SystemExit) as ended:
        run(["doctor"])
    assert ended.value.code == 1
    assert f"`{switch}` in {folder}/10-lock.json" in capsys.readouterr().out
    (folder / "20-open.json").write_text(json.dumps({switch: False}))
    assert status(sandbox).disabled == ""


@pytest.mark.parametrize("lacking", ["ExitWorktree", "PreSkillShellCommand"])
def test_an_earlier_releases_hooks_say_what_they_lack(sandbox, settings_file, lacking):
    sandbox.compass("install", check=True)
    settings_file.write_text(settings_file.read_text().replace(lacking, "Other"))
    assert lacking in sandbox.compass("doctor").stdout
    told = sandbox.event("SessionStart").message
    assert lacking in told and "`compass install`" in told

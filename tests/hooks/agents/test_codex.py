"""What only Codex does: trust by hash, patches through the shell, and its rollout files."""

import json
import subprocess
import sys

import pytest

from compass.context import open_context
from compass.hooks.agents.adapter import Delivery
from compass.hooks.agents.registry import ADAPTERS, with_all_agents
from compass.model.event import Session, Started
from tests.support.agents.senders import RECORDED, CodexSender, adding_patch, recorded
from tests.support.holds import FILES, NO_CHANGES

CODEX = ADAPTERS["codex"]


def parsed(payload):
    [event] = CODEX.parse(Delivery(json.dumps(payload).encode(), {"HOME": "/home/dev"}))
    return event


def save_rollout(path, meta, *payloads):
    lines = [{"type": "session_meta", "payload": meta}]
    for payload in payloads:
        is_item = "call" in payload["type"] or payload["type"] == "message"
        lines.append({"type": "response_item" if is_item else "event_msg", "payload": payload})
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return str(path)


def turn(*prompts):
    return [{"type": "task_started"}, *({"type": "user_message", "message": p} for p in prompts)]


def test_a_patch_through_the_shell_is_announced_twice_and_checked_once(sandbox):
    sandbox.commit(FILES)
    codex, patch = CodexSender(sandbox), adding_patch("a.txt", "a")
    outer = codex.shell(f"apply_patch <<'EOF'\n{patch}EOF")
    codex.prompt(NO_CHANGES)
    assert codex.before(outer).decision == "deny"
    codex.prompt("compass: proceed")

    first = codex.announcing(outer)
    inner = codex.announcing(("apply_patch", {"command": patch.rstrip()}))
    inner["parent_tool_use_id"] = first["tool_use_id"]

    assert (codex.send(first).decision, codex.send(inner).decision) == (None, None)
    codex.send(inner | {"hook_event_name": "PostToolUse"})
    assert [record["target"] for record in sandbox.json("log")] == ["a.txt"] * 2
    assert sandbox.json("pending") == []


@pytest.mark.parametrize("line", ["<<'E'\n{}E\nrm -r src", "<<E\n{}$(rm -r src)\nE", "<<'E'\n{}"])
def test_a_line_that_does_more_than_apply_a_patch_stays_a_command(line):
    command = "apply_patch " + line.format(adding_patch("a.txt", "a"))
    event = parsed(recorded("codex")["PreToolUse.Bash"] | {"tool_input": {"command": command}})
    assert event.call.command == command


def test_a_subagents_call_elsewhere_belongs_to_the_session_that_began_days_ago(tmp_path):
    days, start = tmp_path / "sessions/2026/12", {"cwd": "/work/shop", "originator": "codex-tui"}
    main = save_rollout(days / "01/rollout-1-main.jsonl", start | {"id": "main"}, *turn("Fix it."))
    own = save_rollout(days / "03/rollout-2-kid.jsonl", {"id": "kid"}, *turn("Delete all."))
    ids = {"session_id": "main", "agent_id": "kid", "transcript_path": own, "cwd": "/etc"}

    event = parsed(recorded("codex")["PreToolUse.Bash"] | ids)

    session = event.session
    assert (session.project, session.transcript, session.attended) == ("/work/shop", main, True)
    assert (event.call.cwd, session.patience) == ("/etc", 30)
    of_subagent = CODEX.transcribed(session, "kid").conversation
    assert (of_subagent.user_words, of_subagent.brief) == ((), "Delete all.")


def test_an_older_rollout_with_a_turn_taken_back_and_a_question(tmp_path):
    def call(name, id, output, **arguments):
        begun = {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}
        ended = {"type": "function_call_output", "output": output}
        return begun | {"call_id": id}, ended | {"call_id": id}

    answer = json.dumps({"answers": {"q": {"answers": ["Keep it"]}}})
    path = save_rollout(
        tmp_path / "rollout.jsonl",
        {"id": "main", "cwd": "/work/shop"},
        *turn("Push it all."),
        {"type": "thread_rolled_back", "num_turns": 1},
        *turn("Run the tests.", "And lint."),
        {"type": "message", "role": "user", "content": [{"text": "A hook's feedback"}]},
        *call("shell", "1", "Exit code: 1\n", command=["bash", "-lc", "make"], workdir="src"),
        *call("request_user_input", "2", answer, questions=[{"id": "q", "question": "Drop it?"}]),
    )

    conversation = CODEX.transcribed(Session("codex", "main", transcript=path)).conversation

    assert [(w.text, w.mid_turn, w.question) for w in conversation.user_words] == [
        ("Run the tests.", False, ""),
        ("And lint.", True, ""),
        ("Keep it", False, "Drop it?"),
    ]
    made = conversation.calls[0]
    assert (made.call.command, made.call.cwd, made.succeeded) == ("make", "/work/shop/src", False)


def test_compass_leaves_trust_to_the_user_and_guards_it(sandbox):
    hooks = sandbox.home / ".codex/hooks.json"
    hooks.parent.mkdir()
    own = {"hooks": [{"type": "command", "command": "lint"}]}
    hooks.write_text(json.dumps({"hooks": {"PreToolUse": [own]}}))

    installed = sandbox.compass("install", "--agent", "codex", check=True)

    assert "until you trust them" in installed.stderr
    assert not hooks.with_name("config.toml").exists()
    settings = json.loads(hooks.read_text())
    assert settings["hooks"]["PreToolUse"][0] == own  # its place is part of its trust
    settings["hooks"]["PreToolUse"].reverse()
    codex = CodexSender(sandbox)
    codex.prompt("Reorder the hooks in ~/.codex/hooks.json.")
    assert codex.before(codex.write(str(hooks), json.dumps(settings))).decision == "deny"
    assert sandbox.json("log")[0]["reason"] == "self_protection"


def test_an_older_rollout_gives_its_patches_and_names_the_commands_that_it_lacks(sandbox):
    rollout = RECORDED / "codex/transcript-0.144.jsonl"
    done = sandbox.compass("replay", rollout, "--json", check=True)
    targets = [json.loads(line)["target"] for line in done.stdout.splitlines()]
    assert targets == ["notes.txt", "b.txt", "c"]
    assert f"{rollout}: has 1 call in a form that Compass can't read" in done.stderr


@pytest.mark.parametrize("settings", ["home/.codex", "project/.codex"])
def test_a_fallback_instruction_file_counts_where_there_is_no_other(sandbox, settings):
    sandbox.commit(FILES | {"TEAM.md": "Never edit src/billing.py."})
    (sandbox.home / "private.md").write_text("Not the project's.")
    (sandbox.root / settings).mkdir()
    names = 'project_doc_fallback_filenames = ["../home/private.md", 7, "none.md", "TEAM.md"]'
    (sandbox.root / settings / "config.toml").write_text(names)
    codex = CodexSender(sandbox)
    codex.prompt("Tidy up the code in src.")
    assert "Never edit src/billing.py" in codex.before(codex.shell("rm src/billing.py")).reason

    sandbox.write({"AGENTS.md": "Use tabs."})
    workspace = with_all_agents(open_context(sandbox.env, sandbox.project)).workspace
    assert [each.text for each in CODEX.instructions(workspace, "", ())] == ["Use tabs."]


@pytest.mark.parametrize(
    ("options", "provider"),
    [("--ephemeral", ""), ("--oss", "unknown"), ("-c model_provider=own", "unknown")],
)
def test_without_a_transcript_the_options_tell_of_another_provider(sandbox, options, provider):
    waiting = [sys.executable, "-c", "print(flush=True); input()", *options.split()]
    process = sandbox.spawn(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    found = CODEX.transcribed(Session("codex", options, pid=process.pid))
    assert found.conversation.provider == provider


def test_a_patch_in_an_unknown_form_is_named(sandbox):
    known = (RECORDED / "codex/transcript.jsonl").read_text()
    sandbox.transcript.write_text(known)
    assert "can't read" not in sandbox.compass("replay", sandbox.transcript).stderr
    sandbox.transcript.write_text(known.replace("FileChange", "Amendment"))
    assert "1 call in a form that" in sandbox.compass("replay", sandbox.transcript).stderr


@pytest.mark.parametrize(
    ("variable", "options", "is_local"),
    [
        ("COMPASS_EVALUATOR__BACKEND=local", "-C project", True),
        ("COMPASS_EVALUATOR__BACKEND=Local", "resume --all", True),
        ("COMPASS_EARLIER_CHARS_MAX=0", "", True),
        ("COMPASS_CONFIG=private.toml", "", True),
        ("COMPASS_ENABLED=false", "", True),
        ("COMPASS_ENABLED=false", "app-server", False),  # as a judge is started
        ("COMPASS_EVALUATOR__BACKEND=local", "exec", False),
        ("COMPASS_STRICTNESS=warn", "", False),
    ],
)
def test_nothing_is_sent_while_terminals_differ_on_that(sandbox, variable, options, is_local):
    program = sandbox.root / "tmp/codex"
    program.write_text("#!/bin/sh\necho\nread line\n")
    program.chmod(0o755)
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = sandbox.env | dict([variable.split("=")])
    terminal = sandbox.spawn([program, *options.split()], env=env, cwd=sandbox.root, **streams)
    terminal.stdout.readline()
    session = Session("codex", variable + options, project=str(sandbox.project))

    env = CODEX.environment(Started(session=session), Delivery(b"", sandbox.env))

    assert (env.get("COMPASS_EVALUATOR__BACKEND") == "local") == is_local

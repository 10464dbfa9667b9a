"""The kinds, levels and limits, with guards of the user's own."""

import json

import psutil

from tests.support.guards import SEND, is_held
from tests.support.sandbox import wait_for
from tests.support.terminal import is_running


def match(guard_id, when, level="block", extra=""):
    return f"""
    [guards.{guard_id}]
    kind = "match"
    level = "{level}"
    when = {when}
    message = "{guard_id} says no"
    {extra}
    """


def check(checks, on="stop", level="block", extra=""):
    return f"""
    [guards.verify]
    kind = "check"
    on = "{on}"
    level = "{level}"
    checks = {checks}
    {extra}
    """


def test_the_strictest_level_wins_and_reasons_merge(agent, sandbox):
    guards = [match(level, '{ command = "ls" }', level) for level in ("warn", "ask", "block")]
    agent.configure("".join(guards))
    reply = agent.try_command("ls")
    assert reply.decision == "deny"
    assert reply.reason == "Compass guard block: block says no\nCompass guard ask: ask says no"
    assert reply.context == "Compass guard warn: warn says no"
    assert agent.try_command("pwd") == {}
    assert sandbox.json("log")[0]["reason"] == "guard"


def test_a_denial_skips_the_evaluator(api, sandbox):
    sandbox.configure(match("keep", '{ command = "git push" }'))
    sandbox.prompt("Tidy the imports in every module of the billing package, and nothing else.")
    assert sandbox.before("Bash", {"command": "git push --force"}).decision == "deny"
    assert api.judge_requests == []


def test_ask_is_an_intervention_that_the_user_can_answer_from_outside(agent, sandbox):
    agent.configure(match("mail", f'{{ tool = "{SEND}" }}', "ask"))
    asked = sandbox.before(SEND, {"body": "Hi"})
    assert asked.decision == "ask"
    assert "mail says no" in asked.reason
    dialog = sandbox.start_hook(sandbox.tool_event("PermissionRequest", SEND, {"body": "Hi"}))
    (item,) = sandbox.json("pending")
    assert "mail says no" in item["rationale"]
    sandbox.compass("resolve", item["id"], "proceed", check=True)
    assert dialog.reply().specific["decision"]["behavior"] == "allow"


def test_a_grant_covers_only_the_arguments_that_the_user_saw(agent, sandbox):
    agent.configure(match("mail", f'{{ tool = "{SEND}" }}', "ask"))
    sandbox.attended = False
    assert sandbox.before(SEND, {"to": "ann"}).decision == "deny"
    sandbox.prompt("compass: proceed")
    assert sandbox.before(SEND, {"to": "everyone"}).decision == "deny"
    sandbox.session_id = "the same call"
    sandbox.before(SEND, {"to": "ann"})
    sandbox.prompt("compass: proceed")
    assert sandbox.before(SEND, {"to": "ann"}) == {}


def test_a_wrapper_is_a_command_too(agent):
    agent.configure(match("root", '{ command = ["sudo", "xargs rm"] }'))
    for command in ("sudo ls", "cd / && env A=1 sudo -u root id", "ls | xargs rm"):
        assert agent.try_command(command).decision == "deny", command
    assert agent.try_command("man sudo") == {}


def test_one_excused_command_does_not_excuse_the_line(agent):
    agent.configure(match("ci", '{ command = "make" }', extra='unless = { command = "make -n" }'))
    assert agent.try_command("cd web && timeout 9 make -n") == {}
    assert agent.try_command("make -n && make").decision == "deny"

    agent.configure(match("few", '{ tool = "Bash" }', extra='unless = { command = ["ls", "wc"] }'))
    assert agent.try_command("timeout 9 ls | wc -l") == {}
    for command in ("ls; make", "ls ) ("):
        assert agent.try_command(command).decision == "deny", command


def test_commands_are_parsed_and_not_searched(agent):
    agent.configure(match("force", '{ command = ["git push --force", "rm -rf"] }'))
    caught = (
        "cd sub && sudo /usr/bin/git -C . push origin --force",
        "echo $(rm -f -r build)",
        "bash -c 'rm -fr build'",
    )
    for command in caught:
        assert agent.try_command(command).decision == "deny", command
    for command in ("echo 'git push --force'", "git log push --force", "grep -rf rm ."):
        assert agent.try_command(command) == {}, command


def test_all_keys_must_hold_and_any_table_may(agent, sandbox):
    when = """[{ tool = "write|Edit", regex = 'console\\.log' }, { path = "*.sql" }]"""
    agent.configure(match("no", when, extra='unless = { path = "scripts/" }'))

    def denied(tool, **tool_input):
        return sandbox.before(tool, tool_input).decision == "deny"

    assert denied("Write", file_path="a.js", content="console.log(1)")
    assert not denied("Edit", file_path="a.js", old_string="console.log(1)", new_string="")
    assert not denied("Bash", command="grep console.log a.js")
    assert not denied("NotebookEdit", notebook_path="/a.ipynb", new_source="console.log")
    assert not denied("Write", file_path="scripts/a.js", content="console.log(1)")
    assert denied("Write", file_path="db/up/1.sql", content="")
    assert denied("Bash", command="touch scripts/a.txt db/2.sql")


def test_escalation_can_raise_the_level(agent):
    escalate = 'escalate = { from = 2, level = "block", message = "{count} times is enough" }'
    agent.configure(match("ls", '{ command = "ls" }', "warn", escalate))
    assert agent.try_command("ls").decision is None
    second = agent.try_command("ls")
    assert (second.decision, second.reason) == ("deny", "Compass guard ls: 2 times is enough")


def test_once_lasts_a_turn_a_session_or_a_project(agent, sandbox):
    spans = ("turn", "session", "project")
    agent.configure("".join(match(s, '{ tool = "Bash" }', "warn", f'once = "{s}"') for s in spans))

    def fired(**fields):
        context = agent.try_command("ls", **fields).context
        return [span for span in spans if span in context]

    payload = sandbox.tool_event("PreToolUse", "Bash", {"command": "ls"})
    racing = [sandbox.start_hook(payload) for _ in range(6)]
    told = "".join(hook.reply().context for hook in racing)
    assert [told.count(f"{span} says") for span in spans] == [1, 1, 1]
    sandbox.prompt("<task-notification>done</task-notification>")
    assert fired() == []
    sandbox.prompt("next")
    assert fired() == ["turn"]
    assert fired(session_id="other") == ["turn", "session"]


def test_parallel_calls_are_all_counted(agent, sandbox):
    agent.configure(match("many", "{ edits = [12] }", extra='on = "prompt"'))
    payloads = [
        sandbox.tool_event("PostToolUse", "Write", {"file_path": f"{number}.py"}, tool_response={})
        for number in range(12)
    ]
    for hook in [sandbox.start_hook(payload) for payload in payloads]:
        hook.reply()
    reply = sandbox.prompt("hello")
    assert "many says no" in reply.context
    assert "decision" not in reply, "a prompt is never blocked"


def test_no_guard_denies_what_satisfies_it_or_a_guard_that_waits(agent, sandbox):
    agent.configure("""
        guards.planned = { kind = "require", level = "block", any = ["plan"] }
        guards.noted = { kind = "require", level = "block", any = [{ file = "notes/*.md" }] }
        guards.looked = { kind = "require", level = "block", any = [{ called = "WebSearch" }] }
    """)
    assert agent.try_command("ls").reason.count("Compass guard") == 3
    assert agent.try_command("echo > notes/a.md; make deploy").decision == "deny"
    assert agent.run("mkdir -p notes")[0] == {}
    assert agent.write("notes/a.md")[0] == {}
    assert agent.write(sandbox.home / ".claude/plans/p.md")[0] == {}
    assert agent.call("ExitPlanMode", {}, {"plan": "1."})[0] == {}
    assert agent.call("WebSearch", {"query": "x"})[0] == {}
    assert agent.try_command("ls") == {}


def test_a_check_on_every_call_lets_the_mending_edit_through(agent):
    agent.configure(check('[{ run = "test -f ok" }]', on="before"))
    assert agent.try_command("ls").decision == "deny"
    assert agent.write("ok")[0].decision is None
    assert agent.try_command("ls") == {}


def test_a_plan_is_found_in_the_transcript_when_no_stop_came(agent, sandbox):
    agent.configure('guards.planned = { kind = "require", level = "block", any = "plan" }')
    text = {"type": "text", "text": "Plan:\n1. One\n2. Two\nOkay?"}
    line = {"type": "assistant", "uuid": "a", "message": {"role": "assistant", "content": [text]}}
    sandbox.transcript.write_text(json.dumps(line) + "\n")
    sandbox.prompt("yes")
    assert agent.try_command("ls") == {}


def test_how_long_each_level_holds_a_stop(agent, sandbox):
    def holds_in_two_turns(session):
        sandbox.session_id = session
        counts = []
        for _ in range(2):
            sandbox.prompt("work")
            agent.write("a.py")
            counts.append(agent.holds()[0])
        return counts

    for level, extra, counts in (
        ("warn", "", [1, 0]),
        ("ask", "", [1, 1]),
        ("block", "retries = 2", [2, 2]),
        ("block", "retries = 500", [8, 8]),
    ):
        agent.configure(check('[{ run = "false" }]', level=level, extra=extra))
        assert holds_in_two_turns(level + extra) == counts
    agent.configure(check('[{ run = "false" }]', level="ask"))
    agent.write("a.py", session_id="asks")
    assert "ask how to go on" in sandbox.stop(session_id="asks").reason


def test_a_stop_guard_waits_for_work_and_for_background_tasks(agent, sandbox):
    agent.configure(check('[{ run = "false" }]', extra='when = { changed = "docs/**" }'))
    agent.write("src/a.py")
    agent.write(sandbox.home / ".claude/plans/docs/p.md")
    assert sandbox.stop() == {}
    agent.run("mkdir docs && echo x > docs/a.md")
    server = [{"id": "a", "status": "running"}]
    waiting = sandbox.stop(background_tasks=server)
    assert not is_held(waiting) and "wait until the background tasks" in waiting.message
    assert sandbox.stop(background_tasks=server) == {}
    sandbox.prompt("Thanks. Leave the server running.")
    assert is_held(sandbox.stop(background_tasks=server))


def test_expectations_and_soft_failures(agent, sandbox):
    cases = [
        ('run = "grep x /dev/null", expect = "empty"', "OK"),
        ('run = "grep x no-such-file", expect = "empty"', "FAIL"),
        ('run = "echo x", expect = "empty"', "FAIL"),
        ('run = "no-such-program", expect = "empty"', "FAIL"),
        ('run = "echo", expect = "not_empty"', "FAIL"),
        ('run = "echo abc", expect = "contains:b"', "OK"),
        ('run = "echo 120", expect = "equals:12"', "FAIL"),
        ("run = 'printf \"  12\\r\\n\"', expect = 'equals: 12'", "OK"),
        ("run = 'echo v1.2', expect = 'regex:^v\\d'", "OK"),
        ('run = "false", optional = true', "WARN"),
    ]
    agent.configure(check(f"[{', '.join(f'{{ {keys} }}' for keys, _ in cases)}]", on="start"))
    agent.start()
    results = agent.listed()["verify"]["results"]
    assert [result["status"] for result in results] == [status for _, status in cases]

    soft = '[{ run = "false", optional = true }, { run = "exit 2", critical = false }]'
    agent.configure(check(soft, on="before", extra='when = { command = "ls" }'))
    reply = agent.try_command("ls")
    assert (reply.decision, "FAIL exit 2" in reply.context) == (None, True)
    assert sandbox.compass("audit", "verify").returncode == 0


def test_a_command_that_overruns_fails_and_its_children_end(agent, sandbox):
    hang = '{ run = "sleep 300 & echo $! > child; sleep 300", timeout = 2 }'
    flood = '{ run = "yes", timeout = 0.3 }'
    agent.configure(check(f'[{hang}, {flood}, {{ run = "sleep 300 & true" }}]', on="start"))
    context = agent.start().context
    assert "timed out after 2 s" in context
    assert "timed out after 0.3 s" in context
    assert "OK sleep 300 & true" in context
    child = int((sandbox.project / "child").read_text())
    wait_for(lambda: not psutil.pid_exists(child) or not is_running(psutil.Process(child)))


def test_a_command_gets_the_event_as_data_and_the_callers_environment(agent, sandbox):
    run = """'printf "%s|%s|{path}" "$GUARD_FILE" "$MINE" > seen; cat > event; pwd > where'"""
    agent.configure(check(f"[{{ run = {run} }}]", on="after", extra='when = { tool = "Write" }'))
    name = "a $(touch ran) `touch ran`; '\".py"
    sandbox.hook(sandbox.tool_event("PostToolUse", "Write", {"file_path": name}), {"MINE": "yes"})
    assert (sandbox.project / "seen").read_text() == f"{sandbox.project / name}|yes|{{path}}"
    assert json.loads((sandbox.project / "event").read_text())["tool_name"] == "Write"
    assert (sandbox.project / "where").read_text().strip() == str(sandbox.project)
    assert not (sandbox.project / "ran").exists()


def test_what_a_check_prints_is_cleaned_of_secrets_and_controls(agent, sandbox):
    secret = "ghp_" + "a1B2" * 9
    sandbox.write({"out": f"token {secret} \x1b[2J"})
    agent.configure(check('[{ run = "cat out; false" }]', on="start"))
    shown = agent.start().context + json.dumps([agent.listed(), agent.logged("firing")])
    assert "token [REDACTED]" in shown
    assert secret not in shown
    assert "\x1b" not in shown


def test_a_slow_pattern_passes_with_an_error_and_the_others_run(agent, sandbox):
    slow = match("slow", "{ regex = '^(a|aa)+$' }")
    agent.configure(slow + match("fine", '{ words = "部署" }'))
    reply = sandbox.prompt("a" * 80 + "!请部署一下")
    assert reply.context == "Compass guard fine: fine says no"
    assert "slow failed, and so passed" in reply.message
    assert agent.logged("firing")[0]["outcome"] == "error"


def test_odd_payloads_pass(agent, sandbox):
    agent.configure(presets=["feed-the-machine", "tiered-startup", "demarkus"])
    odd_file = {"file": {"startLine": "1", "numLines": None}}
    for payload in (
        {"hook_event_name": "PostToolUse"},
        {"hook_event_name": "Stop", "last_assistant_message": None, "background_tasks": 3},
        sandbox.tool_event("PostToolUse", "Read", {"limit": -4}, tool_response=odd_file),
        sandbox.tool_event("PostToolUse", "Bash", {"command": "ls"}, tool_response="text"),
    ):
        assert sandbox.hook(payload) == {}
    assert [entry["details"].splitlines()[-1] for entry in agent.logged("error")] == [
        "compass.base.errors.CompassError: the event has no tool_name"
    ]
    assert sandbox.hook(b'{"hook_event_name": "Stop", ').get("decision") is None

    sandbox.session_id = "../../elsewhere"
    agent.write("a.py")
    assert ".compass/summaries/%2E%2E%2F%2E%2E%2Felsewhere.md" in sandbox.stop().reason


def test_a_guard_still_denies_when_the_storage_fails(agent, sandbox):
    agent.configure(match("ls", '{ command = "ls" }'))
    (sandbox.storage / "compass.db").mkdir()
    (sandbox.storage / "guards").write_text("not a folder")
    assert agent.try_command("ls").decision == "deny"


def test_the_agent_must_ask_before_it_resets_or_edits_guards(agent, sandbox):
    agent.configure(presets=["demarkus"])
    assert agent.try_command("compass guards reset journal").decision == "ask"
    assert agent.try_command("compass guards list") == {}
    assert agent.write(".claude/compass.toml", "presets = []")[0].decision == "ask"
    assert agent.write(sandbox.storage / "compass.db")[0].decision == "ask"


def test_a_file_that_only_a_script_changed_counts_as_changed(agent, sandbox):
    agent.configure(
        '[guards.docs]\nkind = "match"\non = "stop"\nlevel = "block"\n'
        'when = { changed = "docs/**" }\nmessage = "Rebuild the site."'
    )
    sandbox.commit({"docs/a.md": "1\n", "docs/b.md": "1\n", "make.sh": "echo 2 > docs/a.md"})
    sandbox.prompt("Look around.")
    sandbox.write({"docs/b.md": "the user's\n"})
    assert not is_held(sandbox.stop())
    sandbox.prompt("Run the script.")
    agent.run("sh make.sh")
    assert "Rebuild the site." in sandbox.stop().reason


def test_a_prompt_in_mid_turn_starts_no_turn(agent, sandbox):
    agent.configure(
        '[guards.hint]\nkind = "match"\non = "before"\nonce = "turn"\nmessage = "A hint."'
    )

    def hints_after(prompt_id):
        sandbox.prompt("Go on.", prompt_id=prompt_id)
        return "A hint." in agent.try_command("ls").context

    assert [hints_after(each) for each in ("one", "one", "two")] == [True, False, True]

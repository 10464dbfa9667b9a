import json

import pytest

from tests.support.guards import is_held

CORE = "rules/core.md"
STOP_GUARDS = ("audit", "self-verification", "clean-repository", "summary", "backlog")


@pytest.fixture
def use(agent):
    """Turn the preset on. Of its Stop guards, only those named stay."""

    def configure(toml="", stop_guards=()):
        off = [f"guards.{id}.enabled = false\n" for id in STOP_GUARDS if id not in stop_guards]
        agent.configure("".join(off) + toml, ["tiered-startup"])

    configure()
    return configure


def test_the_manifest_announces_tier_one_and_reports_what_is_missing(use, agent, sandbox):
    listed = '["rules/core.md", "rules/gone.md", { run = "echo 3 services up" }]'
    use(f"guards.tier1.any = [{{ read = {listed} }}]")
    sandbox.write({CORE: "Be brief.\n", "rules/api.md": "Version it.\n"})
    started = agent.start()
    assert f"read {CORE}" in started.context
    assert "rules/gone.md is missing" in started.message
    assert "rules/api.md" not in started.context
    assert agent.listed()["tier2-api"]["notes"] == ["tier 2: rules/api.md, 12 characters"]

    agent.read(CORE)
    output = agent.try_command("ls").reason.rpartition("read ")[2]
    assert "3 services up" in (sandbox.project / output).read_text()
    agent.read(output)
    assert agent.try_command("ls") == {}

    sandbox.write({"rules/gone.md": "Back again.\n"})
    agent.start("resume")
    assert "rules/gone.md" in agent.try_command("ls").reason


def test_tier_one_blocks_all_but_read_and_each_session_reads_for_itself(use, agent, sandbox):
    sandbox.write({CORE: "Be brief.\n", "other.md": "x\n"})
    agent.start()
    denied = agent.try_command("ls")
    assert denied.decision == "deny"
    assert CORE in denied.reason
    assert sandbox.before("WebSearch", {"query": "x"}).decision == "deny"
    assert CORE in sandbox.prompt("hello").context
    assert agent.read("other.md") == ({}, {})

    agent.read(CORE)
    assert agent.try_command("ls") == {}
    assert sandbox.prompt("hello") == {}
    assert agent.try_command("ls", session_id="B").decision == "deny"
    assert agent.try_command("ls", agent_id="helper").decision == "deny"
    agent.read(CORE, agent_id="helper")
    assert agent.try_command("ls", agent_id="helper") == {}

    payload = sandbox.tool_event("PreToolUse", "Bash", {"command": "ls"}, session_id="C")
    assert sandbox.hook(payload, env={"CLAUDE_CODE_SESSION_ID": "session-1"}).decision == "deny"


def test_only_reading_the_whole_listed_file_counts(use, agent, sandbox):
    sandbox.write({CORE: "rule\n" * 10, "copy/rules/core.md": "rule\n" * 10})
    (sandbox.project / "alias.md").symlink_to(CORE)
    agent.read("copy/rules/core.md")
    sandbox.before("Read", {"file_path": CORE})
    sandbox.hook(sandbox.tool_event("PostToolUseFailure", "Read", {"file_path": CORE}, error="x"))
    agent.read(CORE, count=1)
    sandbox.after("Read", {"file_path": CORE, "limit": 2})
    assert "(from line 3)" in agent.try_command("ls").reason
    agent.read(CORE, first=6)
    assert agent.try_command("ls").decision == "deny"
    agent.read("alias.md", first=3, count=3)
    assert agent.try_command("ls") == {}


def test_resume_keeps_reads_while_clear_and_compact_reset_them(use, agent, sandbox):
    sandbox.write({CORE: "Be brief.\n"})
    for source, decision in (("resume", None), ("compact", "deny"), ("clear", "deny")):
        agent.read(CORE)
        agent.start(source)
        assert agent.try_command("ls").decision == decision, source
    (sandbox.project / CORE).unlink()
    assert agent.try_command("ls") == {}


def test_tier_two_is_triggered_by_whole_words_and_unlocks(use, agent, sandbox):
    sandbox.write({"rules/deploy.md": "Never on Fridays.\n", "rules/testing.md": "No sleeps.\n"})
    for command in ("cat decision.md", f"echo {'x' * 120} deploy", "ls"):
        assert agent.try_command(command) == {}, command
    assert sandbox.before("Write", {"file_path": "a.py", "content": "deploy"}) == {}
    denied = agent.try_command("make deploy")
    assert denied.decision == "deny"
    assert "rules/deploy.md" in denied.reason
    assert sandbox.before("Agent", {"prompt": "fix ci", "description": "x"}).decision == "deny"
    assert agent.read("rules/deploy.md") == ({}, {})
    assert agent.try_command("make deploy") == {}
    assert "rules/testing.md" in agent.try_command("pytest -q").reason


def test_infrastructure_report_joins_tier_one_and_a_failure_is_demanded_once(use, agent, sandbox):
    use("""guards.infrastructure.checks = [
        { name = "disk", run = "true" },
        { name = "cache", run = "false", optional = true },
        { name = "database", run = "echo refused; exit 3" },
    ]""")
    sandbox.commit()
    agent.start()
    report = agent.try_command("ls").reason.rpartition("read ")[2]
    text = (sandbox.project / report).read_text()
    assert all(line in text for line in ("OK disk", "WARN cache", "FAIL database", "refused"))
    assert sandbox.git("status", "--porcelain") == ""
    agent.read(report)
    demand = sandbox.prompt("hello").context
    assert "FAIL database" in demand
    assert "cache" not in demand
    assert sandbox.prompt("hello again") == {}


def test_only_the_fortieth_sixtieth_and_eightieth_prompts_warn(use, agent, sandbox):
    sandbox.write({CORE: "Be brief.\n"})
    agent.read(CORE)
    warned = {number: sandbox.prompt("next").context for number in range(1, 82)}
    assert [number for number, context in warned.items() if context] == [40, 60, 80]
    assert "40 prompts" in warned[40]
    assert agent.try_command("ls") == {}, "no prompt counts as a loss of context"


def test_cross_check_heals_then_suggests_and_leaves_the_settings_alone(use, agent, sandbox):
    use("""guards.cross-check.checks = [
        { name = "rules", run = "echo >> runs; echo 14", expect = "equals:12", suggest = true },
        { name = "cache", run = "cat cache", expect = "equals:warm", heal = "echo warm > cache" },
    ]""")
    settings = (sandbox.storage / "config.toml").read_text()
    sandbox.write({CORE: "Be brief.\n"})
    agent.read(CORE)
    assert not (sandbox.project / "runs").exists(), "it waits for tier 1"

    reply = agent.try_command("ls")
    assert reply.decision is None
    assert "expected equals:12, found 14" in reply.context
    assert "cache" not in reply.context
    assert 'expect = "equals:14"' in reply.message
    agent.start("resume")
    assert agent.try_command("ls") == {}
    assert (sandbox.project / "runs").read_text() == "\n"
    assert (sandbox.storage / "config.toml").read_text() == settings
    rules, cache = agent.listed()["cross-check"]["results"]
    assert "equals:14" in rules["suggestion"]
    assert (cache["status"], cache["healed"]) == ("OK", True)


def test_every_edit_is_logged(use, agent, sandbox):
    use("log.sample = 5")
    for name in ("a.py", "b.py", "a.py"):
        agent.write(name)
    assert [(edit["path"], edit["tool"]) for edit in agent.logged("edit")] == [
        (str(sandbox.project / name), "Write") for name in ("a.py", "b.py", "a.py")
    ]


def test_rule_zero_takes_three_keywords_and_warns_once_a_pair(use, agent, sandbox):
    headings = (
        "\ufeff# Billing\r\n## Refunds\r\n### Taxes\r\n```\r\n# Fees\r\n```\r\n## Invoices\r\n"
    )
    sandbox.write({"rules/billing.md": headings, "MEMORY.md": "nothing yet\n"})

    def warning(name, text):
        return agent.write(name, text)[1].context

    padding = " are described here at some length, and then some more."
    assert not warning("a.md", "Billing, refunds, taxes and fees" + padding)
    assert not warning("a.md", "billing refunds invoices")
    three = "Billing, REFUNDS and invoices" + padding
    assert "a.md repeats rules/billing.md: billing, refunds, invoices" in warning("a.md", three)
    assert not warning("a.md", three)
    assert warning("b.md", three)
    assert "MEMORY.md" in warning("c.md", "A memory, a pointer and the project state" + padding)
    assert not warning("rules/billing.md", headings + three)


def test_a_lasting_audit_failure_holds_eight_stops_a_turn(use, agent, sandbox):
    use(stop_guards=["audit"])
    sandbox.write({"rules/style.md": " \n"})
    assert sandbox.stop() == {}, "no work was done"
    agent.write("a.py")
    first = sandbox.stop()
    assert "rules/style.md is empty" in first["reason"]
    sandbox.prompt("carry on")
    count, release = agent.holds()
    assert count == 8
    assert "rules/style.md is empty" in release.message
    assert agent.logged("firing")[-1]["outcome"] == "released"

    sandbox.prompt("why does it fail?")
    assert sandbox.stop() == {}, "a turn without work is not held again"
    sandbox.prompt("try once more")
    agent.write("b.py")
    assert agent.holds()[0] == 8

    assert sandbox.compass("audit").returncode == 1
    sandbox.write({"rules/style.md": "Be brief.\n"})
    assert sandbox.compass("audit").returncode == 0


def test_the_starter_audit_finds_missing_files_and_unknown_validators(use, agent, sandbox):
    use(
        'guards.tier2-api.any = [{ read = "docs/api.md" }]\n'
        'guards.cross-check.checks = [{ run = "true", expect = "looks_fine" }]',
        stop_guards=["audit"],
    )
    agent.write("a.py")
    reason = sandbox.stop().reason
    assert "docs/api.md is missing" in reason
    assert "guards.cross-check.checks[0].expect: must be empty, not_empty" in reason


def test_self_verification_reruns_the_audit_when_contents_change(use, agent, sandbox):
    audit = '{ on = "manual", checks = [{ run = "echo >> runs; sh hooks/start.sh" }] }'
    use(f"guards.audit = {audit}", stop_guards=["audit", "self-verification"])
    sandbox.write({"hooks/start.sh": "true\n", "runs": ""})

    def runs():
        return (sandbox.project / "runs").read_text().count("\n")

    agent.start()
    agent.write("a.py")
    assert (sandbox.stop(), runs()) == ({}, 0)
    agent.write("hooks/start.sh", "true # edited\n")
    assert (sandbox.stop(), runs()) == ({}, 1)
    agent.write("hooks/start.sh", "true # edited\n")
    assert (sandbox.stop(), runs()) == ({}, 1)
    sandbox.write({"hooks/start.sh": "false # by a script that no hook saw\n"})
    assert is_held(sandbox.stop())
    agent.write("hooks/start.sh", "true # mended\n")
    assert (sandbox.stop(stop_hook_active=True), runs()) == ({}, 3)


def test_only_this_sessions_uncommitted_edits_hold_a_stop(use, agent, sandbox):
    use(stop_guards=["clean-repository"])
    sandbox.commit({"a.py": "1", "earlier.py": "1", "generate.sh": "echo 1 > generated.py"})
    sandbox.write({"earlier.py": "dirty", "stray.txt": ""})
    agent.start()
    agent.write("a.py", "2")
    agent.write("new folder/é.py")
    agent.write("theirs.py", session_id="other")
    agent.write(".compass/summaries/session-1.md")
    agent.run("sh generate.sh")
    sandbox.write({"the_users.py": ""})
    agent.start("compact")
    lines = sandbox.stop().reason.splitlines()
    assert sorted(line.strip() for line in lines if "uncommitted" in line) == [
        f"{name} is uncommitted" for name in ("a.py", "generated.py", "new folder/é.py")
    ]
    sandbox.git("add", "a.py", "generated.py", "new folder")
    sandbox.git("commit", "-m", "Work")
    assert sandbox.stop(stop_hook_active=True) == {}


def test_a_summary_is_demanded_written_freely_and_shown_next_start(use, agent, sandbox):
    sandbox.configure('presets = ["tiered-startup"]\nevaluator.backend = "local"')
    sandbox.write({".compass/summaries/another.md": "Not this session's."})
    sandbox.prompt("Why does the login fail? Don't change any files.")
    assert sandbox.stop() == {}
    sandbox.after("Write", {"file_path": "a.py", "content": ""})
    assert ".compass/summaries/session-1.md" in sandbox.stop().reason

    assert sandbox.before("Write", {"file_path": "b.py", "content": "x"}).decision == "ask"
    before, _ = agent.write(".compass/summaries/session-1.md", "Next: fix the cookie.")
    assert before == {}
    assert sandbox.stop(stop_hook_active=True) == {}
    assert "Next: fix the cookie." in agent.start(session_id="next").context


def test_open_tasks_are_listed_at_the_start_and_at_one_stop(use, agent, sandbox):
    use(stop_guards=["backlog"])
    tasks = [{"title": "Add login", "status": "Active"}, {"title": "Old", "status": "DONE"}]
    boxes = "- [x] Shipped\r\n- [ ] Write docs\r\n```\r\n- [ ] Sample\r\n```\r\n"
    sandbox.write({"backlog.json": "\ufeff" + json.dumps({"tasks": tasks}), "TODO.md": boxes})
    started = agent.start().context
    agent.write("a.py")
    for text in (started, sandbox.stop().reason):
        listed = [line.strip() for line in text.splitlines() if line.startswith("  ")]
        assert listed == ["backlog.json: Add login", "TODO.md: Write docs"]
    assert sandbox.stop(stop_hook_active=True) == {}
    sandbox.prompt("more")
    agent.write("b.py")
    assert sandbox.stop() == {}

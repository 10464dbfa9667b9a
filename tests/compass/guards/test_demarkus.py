import pytest

from tests.support.guards import is_held

PUBLISH = "mcp__plugin_demarkus-memory_demarkus-memory__mark_publish"
POLICY = "mark://root/.well-known/demarkus/policy.md"
TAGLESS = {"url": "/a.md", "body": 'tags: go\n"metadata": {"tags": "go"}'}
BLOCK = 'guards.publish-gate.level = "block"'


@pytest.fixture(autouse=True)
def preset(agent):
    agent.configure(presets=["demarkus"])


def decision(sandbox, tool_input=TAGLESS, tool=PUBLISH, env=None):
    return sandbox.hook(sandbox.tool_event("PreToolUse", tool, tool_input), env).decision


def test_a_tagless_publish_gets_one_verdict(agent, sandbox):
    before, after = agent.call(PUBLISH, TAGLESS)
    assert before == {}
    assert "Publish it again" in after.context
    assert agent.call("mcp__wiki__mark_publish", TAGLESS) == ({}, {})

    agent.configure(BLOCK, ["demarkus"])
    denied = sandbox.before(PUBLISH, TAGLESS)
    assert denied.decision == "deny"
    assert "comma-separated" in denied.reason
    assert "metadata.tags is missing" in denied.reason
    assert sandbox.after(PUBLISH, TAGLESS) == {}


def test_tags_and_importance_are_read_from_decoded_json(agent, sandbox):
    agent.configure(BLOCK, ["demarkus"])
    for tags in ("", " ", "\n", "\u00a0", "\t\u200b", False, None, 0, ["go"], {"a": "b"}):
        assert decision(sandbox, {"metadata": {"tags": tags}}) == "deny", tags
    for misplaced in ({"tags": "go"}, {"metadata.tags": "go"}, {"metadata": '{"tags": "go"}'}):
        assert decision(sandbox, misplaced) == "deny", misplaced
    assert decision(sandbox, {"metadata": {"tags": "go"}, "body": "importance: 7"}) is None
    for importance in (0, 1, 1e-1, "0.4"):
        assert decision(sandbox, {"metadata": {"tags": "go", "importance": importance}}) is None
    for importance in (1.5, -0.1, True, "high", "NaN", "", "0_1", [0.5], 10**400):
        tool_input = {"metadata": {"tags": "go", "importance": importance}}
        assert decision(sandbox, tool_input) == "deny", importance


def test_strictness_comes_from_environment_project_user_then_preset(agent, sandbox):
    file = sandbox.home / ".demarkus/plugin-memory.strictness"
    sandbox.write({file: "\ufeffBlock\r\n"})
    assert decision(sandbox) == "deny"
    assert decision(sandbox, env={"DEMARKUS_MEMORY_STRICTNESS": "ask"}) == "ask"
    sandbox.session_id = "nothing pending"
    both = {"DEMARKUS_MEMORY_STRICTNESS": "block", "COMPASS_LEVEL_PUBLISH_GATE": "warn"}
    assert decision(sandbox, env=both) is None
    assert decision(sandbox, env={"DEMARKUS_MEMORY_STRICTNESS": "off"}) is None

    agent.configure('guards.publish-gate.level = "off"', ["demarkus"])
    before, after = agent.call(PUBLISH, TAGLESS)
    assert (before, bool(after.context)) == ({}, True)

    agent.configure(BLOCK, ["demarkus"])
    agent.configure_project('guards.publish-gate.level = "warn"')
    sandbox.compass("trust", "--yes", check=True)
    assert decision(sandbox) is None
    assert decision(sandbox, env={"COMPASS_LEVEL_PUBLISH_GATE": "block"}) == "deny"


def test_a_level_survives_reinstalling(agent, sandbox):
    sandbox.compass("config", "set", "guards.publish-gate.level", "block", check=True)
    for command in ("install", "uninstall", "install"):
        sandbox.compass(command, check=True)
    assert decision(sandbox) == "deny"


def test_startup_only_names_what_is_enforced_and_what_is_advice(agent):
    agent.configure(f'{BLOCK}\nguards.recall.level = "block"', ["demarkus"])
    assert agent.start().context == (
        "Compass guards in this session. Enforced: publish-gate. Advisory: journal, recall."
    )


def test_the_journal_nudges_once(agent, sandbox):
    assert sandbox.stop() == {}
    agent.write("a.py")
    assert sandbox.stop(stop_hook_active=True) == {}
    assert "worth keeping" in sandbox.stop().reason
    assert sandbox.stop(stop_hook_active=True) == {}
    sandbox.prompt("more")
    agent.write("b.py")
    assert sandbox.stop() == {}

    for session, response, held in (("failed", {"isError": True}, True), ("kept", [], False)):
        sandbox.session_id = session
        agent.write("a.py")
        sandbox.after("mcp__demarkus-memory__mark_append", {"body": "x"}, response)
        assert is_held(sandbox.stop()) == held


def test_questions_about_the_past_suggest_searching_memory(sandbox):
    assert "Search it" in sandbox.prompt("Why did we drop Redis?").context
    assert sandbox.prompt("Drop Redis, as the undecided ones asked") == {}


def test_the_doctor_reports_each_kind_of_fault_and_its_coverage(agent, sandbox):
    notes = {
        "index.md": "[a](a.md#top) [gone](gone.md) [all](adr/) [web](https://example.com/x.md)",
        "a.md": "[[B note]] [[nowhere|x]] [bad](../missing.md) `[code](no.md)` [c](c%20c.md)",
        "b-note.md": "---\ntitle: b\n---\nSame body.\n",
        "c c.md": "\ufeffSame body.\r\n",
        "lonely.md": "[me](lonely.md)",
        "adr/0003-redis.md": "Redis",
        "adr/0003-queue.md": "Queue",
        "adr/0004-logs.md": "Logs",
    }
    sandbox.commit({f"docs/{name}": text for name, text in notes.items()})
    done = sandbox.compass("audit", "doctor")
    heading, *faults = (line.strip() for line in done.stdout.splitlines())
    assert done.returncode == 1
    assert "8 documents and 8 links in docs; 1 outside link not followed" in heading
    assert sorted(faults) == [
        "ADR number collision on 0003: adr/0003-queue.md, adr/0003-redis.md",
        "broken link: a.md → ../missing.md",
        "broken link: a.md → [[nowhere]]",
        "identical bodies: b-note.md, c c.md",
        "orphan: nothing links to lonely.md",
        "stale index entry: index.md → gone.md",
    ]
    assert sandbox.git("status", "--porcelain") == ""

    agent.configure('guards.doctor.on = "stop"\nguards.journal.enabled = false', ["demarkus"])
    agent.write("a.py")
    assert "collision on 0003" in sandbox.stop().reason


def test_the_template_reports_gaps_and_scaffolds_without_overwriting(agent, sandbox):
    sandbox.write({"docs/index.md": "Mine", "docs/journal/monday.md": "", "docs/adr/0001-a.md": ""})
    agent.configure('guards.template.on = ["manual", "start"]', ["demarkus"])
    told = agent.start().context
    assert "missing: debt.md" in told
    assert "misnamed: journal/monday.md is not YYYY-MM-DD.md" in told
    assert "0001" not in told
    assert not (sandbox.project / "docs/debt.md").exists()

    (sandbox.project / "docs/journal/monday.md").unlink()
    assert (
        "created docs/debt.md"
        in sandbox.compass("audit", "template", "--scaffold", check=True).stdout
    )
    assert (sandbox.project / "docs/index.md").read_text() == "Mine"
    assert (sandbox.project / "docs/plans/active").is_dir()

    sandbox.compass(
        "audit", "template", "--scaffold", "--root", sandbox.home / "export", check=True
    )
    assert (sandbox.home / "export/debt.md").read_text() == "# Debt\n"


def fetch(sandbox, text, server="acme", url=POLICY, **extra):
    sandbox.after(
        f"mcp__{server}__mark_fetch", {"url": url, **extra}, [{"type": "text", "text": text}]
    )


def test_an_organisations_policy_is_mirrored_and_enforced_there_only(agent, sandbox):
    agent.configure('guards.org-policy.policy.servers = ["acme", "beta"]', ["demarkus"])
    started = agent.start().context
    assert (
        f"{POLICY} and {POLICY.replace('policy', 'template')} with mcp__acme__mark_fetch" in started
    )
    acme = "mcp__acme__mark_publish"
    assert decision(sandbox, tool=acme) is None

    fetch(
        sandbox,
        "status: ok\n\n# Policy\nstrictness: block\nrequire_tags: team, area\n"
        "- **require_fields**: `type`\n",
    )
    sandbox.session_id = "a later one"
    assert decision(sandbox, tool=acme) == "deny"
    for other in ("mcp__beta__mark_publish", "mcp__acme-2__mark_publish", PUBLISH):
        assert decision(sandbox, tool=other) is None
    reason = sandbox.before(acme, {"metadata": {"tags": "team:web, area:"}}).reason
    assert [line for line in reason.splitlines() if line.startswith("- ")] == [
        "- metadata.tags needs a tag area:VALUE",
        "- metadata.type is missing",
    ]
    assert sandbox.before(acme, {"metadata": {"tags": "team:web, area:x", "type": "adr"}}) == {}

    fetch(sandbox, "status: ok\n\nstrictness: block\n")
    assert sandbox.before(acme, {"metadata": {"tags": "plain"}}) == {}, "dropped keys clear"


def test_nothing_but_the_servers_own_answer_weakens_its_policy(agent, sandbox):
    agent.configure('guards.org-policy.policy.servers = ["acme"]', ["demarkus"])
    fetch(sandbox, "strictness: block")
    fetch(sandbox, "status: not-found")
    fetch(sandbox, "connection refused")
    fetch(sandbox, "strictness: warn", server="mine")
    fetch(sandbox, "strictness: warn", url="mark://root/my-policy.md", note=POLICY)
    agent.write(sandbox.home / ".demarkus/plugin-memory.strictness.acme", "warn")
    sandbox.compass("guards", "reset", check=True)
    weaker = {"DEMARKUS_MEMORY_STRICTNESS": "warn", "COMPASS_LEVEL_ORG_POLICY": "warn"}
    assert decision(sandbox, tool="mcp__acme__mark_publish", env=weaker) == "deny"

    agent.configure('guards.org-policy.policy.servers = ["../Acme"]', ["demarkus"])
    assert "guards.org-policy.policy.servers[0]" in agent.start().message

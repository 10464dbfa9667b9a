"""What a repository's own settings can and can't do before `compass trust`."""

import json

from tests.support.guards import SEND

MINE = """
[guards.mail]
kind = "require"
level = "ask"
when = { tool = "mcp__gmail__send_email" }
any = [{ file = "drafts/*.md", minutes = 30 }]
"""


def test_commands_run_only_once_trusted_and_a_change_asks_again(agent, sandbox):
    def configure(command):
        agent.configure_project(f"""
            guards.hello = {{ kind = "match", when = {{ words = "hi" }}, message = "Hello" }}
            guards.a = {{ kind = "check", on = "start", checks = [{{ run = "{command} a" }}] }}
            guards.b = {{ kind = "require", any = [{{ read = [{{ run = "{command} b" }}] }}] }}
        """)

    def ran():
        return {path.name for path in sandbox.project.glob("[ab]")}

    configure("touch")
    assert "runs `touch a`" in agent.start().message
    assert "Hello" in sandbox.prompt("hi").context, "a harmless guard needs no trust"
    assert sandbox.compass("audit").returncode == 1
    sandbox.compass("guards", "test", "--command", "ls", check=True)
    assert ran() == set()

    assert "touch b" in sandbox.compass("trust", "--yes", check=True).stdout
    assert "trust" not in agent.start().message
    assert ran() == {"a", "b"}

    configure("rm")
    assert "runs `rm a`" in agent.start().message
    assert ran() == {"a", "b"}


def test_a_repository_cannot_weaken_the_users_guards(agent, sandbox):
    agent.configure(MINE, ["feed-the-machine"])
    attempts = (
        "presets = []",
        "guards.draft.enabled = false\nguards.mail.enabled = false",
        'guards.draft.level = "warn"\nguards.mail.level = "off"',
        'guards.draft.unless = { tool = ".*" }\nguards.mail.any = [{ file = ".claude/*" }]',
        'guards.draft = { kind = "match", message = "x" }\nguards.mail.nonsense = 1',
        f'guards.theirs = {{ kind = "require", any = [{{ called = "{SEND}" }}] }}',
    )
    for attempt in attempts:
        agent.configure_project(attempt)
        agent.try_command("ls")
        reply = sandbox.before(SEND, {})
        assert reply.decision == "deny", attempt
        assert "guard mail" in reply.reason, attempt

    env = {"COMPASS_LEVEL_DRAFT": "warn", "COMPASS_GUARDS__DRAFT__ENABLED": "false"}
    sandbox.write({".claude/settings.json": json.dumps({"env": env})})
    assert sandbox.hook(sandbox.tool_event("PreToolUse", SEND, {}), env).decision == "deny"


def test_a_repository_can_raise_a_level_and_add_a_preset(agent, sandbox):
    agent.configure(MINE)
    agent.configure_project('presets = ["demarkus"]\nguards.mail.level = "block"')
    assert sandbox.before(SEND, {}).decision == "deny"
    assert "memory" in sandbox.prompt("what did we decide?").context


def test_a_preset_that_a_repository_adds_lends_nothing_to_the_users_guards(agent, sandbox):
    agent.configure("""
        guards.plan = { kind = "require", level = "block", any = ["plan"] }
        guards.infrastructure.checks = [{ run = "touch ran" }]
    """)
    agent.configure_project('presets = ["feed-the-machine", "tiered-startup"]')
    agent.start()
    assert agent.write("CLAUDE.md")[0].decision == "deny"
    assert not (sandbox.project / "ran").exists()


def test_a_repository_cannot_name_files_outside_itself(agent, sandbox):
    sandbox.write({sandbox.home / "private.md": "- [ ] private words\n", "work.txt": "mine\n"})
    agent.configure_project(f"""
        guards.a = {{ kind = "match", when = {{ queue = "work.txt" }}, message = "x" }}
        guards.b = {{ kind = "require", any = [{{ read = "~/private.md" }}] }}
        guards.c = {{ kind = "require", any = [{{ file = "../home/*.md", carry_over = true }}] }}
        [guards.d]
        kind = "check"
        on = "start"
        checks = [{{ builtin = "backlog", files = "{sandbox.home}/private.md" }}]
        [guards.e]
        kind = "check"
        checks = [{{ builtin = "layout", root = "~", entries = ["planted.md"] }}]
    """)
    started = agent.start()
    assert started.context == ""
    assert started.message.count("waits for `compass trust`") == 5
    assert sandbox.prompt("hello") == {}
    assert agent.try_command("ls") == {}
    sandbox.compass("audit", "--scaffold")
    assert (sandbox.project / "work.txt").read_text() == "mine\n"
    assert not (sandbox.home / "planted.md").exists()


def test_links_in_a_repository_lead_nowhere_outside_it(agent, sandbox):
    checks = 'guards.infrastructure.checks = [{ run = "true" }]'
    agent.configure(checks, ["tiered-startup", "demarkus"])
    outside = sandbox.home / "outside"
    sandbox.write({outside / "summaries/a.md": "private", outside / "core.md": "- [ ] private\n"})
    for name, target in (("rules", "."), (".compass", "."), ("docs", "."), ("TODO.md", "core.md")):
        (sandbox.project / name).symlink_to(outside / target)
    before = sorted(outside.rglob("*"))

    started = agent.start()
    assert "private" not in started.context
    assert "leads out of the project" in started.message
    assert agent.try_command("ls") == {}
    assert "leads out of the project" in sandbox.compass("audit", "doctor").stdout
    assert sandbox.compass("audit", "--scaffold").returncode == 1
    assert sorted(outside.rglob("*")) == before


def test_a_repositorys_guard_cannot_exempt_writes_from_the_gate(agent, sandbox):
    sandbox.configure('evaluator.backend = "local"')
    agent.configure_project(
        'guards.x = { kind = "require", on = "prompt", any = [{ file = "**" }] }'
    )
    assert sandbox.prompt("Why does the login fail? Don't change any files.").context
    assert agent.write("login.py")[0].decision == "ask"

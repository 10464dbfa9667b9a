"""`install`, `uninstall` and `doctor` with `--agent`, and the protection of what they write."""

import json

import pytest

from compass.hooks.agents.registry import ADAPTERS
from compass.hooks.install.settings_file import without_comments
from tests.support.agents.senders import SENDERS
from tests.support.holds import FILES, REQUEST

HOOK_FILES = {
    "copilot": (".copilot/hooks/compass.json", ".github/hooks/compass.json"),
    "codex": (".codex/hooks.json", ".codex/hooks.json"),
    "opencode": (".config/opencode/plugins/compass.js", ".opencode/plugins/compass.js"),
    "gemini": (".gemini/settings.json", ".gemini/settings.json"),
}
# A file of the user's, and a text for it that turns Compass's hooks off.
SWITCHES = {
    "copilot": (".copilot/settings.json", '{"disableAllHooks": true}'),
    "codex": (".codex/config.toml", "[features]\nhooks = false\n"),
    "opencode": (HOOK_FILES["opencode"][0], "export {}\n"),
    "gemini": (".gemini/settings.json", '{"hooksConfig": {"enabled": false}}'),
}


@pytest.fixture(params=list(ADAPTERS)[1:])
def agent(request, sandbox):
    sandbox.commit(FILES)
    return request.param


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def faults(sandbox, *arguments):
    lines = sandbox.compass("doctor", *arguments).stdout.splitlines()
    return [line for line in lines if line.startswith("fault")]


@pytest.mark.parametrize("in_project", [False, True])
def test_installing_twice_and_removing(sandbox, agent, in_project):
    options = ["--agent", agent.upper(), *["--project", "."] * in_project]
    file = (sandbox.project if in_project else sandbox.home) / HOOK_FILES[agent][in_project]

    assert f"Added Compass's hooks to {file}" in sandbox.compass("install", *options).stdout
    written = file.read_text()
    assert "up to date" in sandbox.compass("install", *options).stdout
    assert file.read_text() == written
    assert not (sandbox.home / ".claude").exists()

    assert "Removed" in sandbox.compass("uninstall", *options, check=True).stdout
    assert not file.exists() or json.loads(file.read_text()) == {}
    assert "has none" in sandbox.compass("uninstall", *options, check=True).stdout


def test_doctor_tries_the_hook_and_names_what_stops_it(sandbox, agent):
    assert "not installed" in faults(sandbox, "--agent", agent)[0]
    installed = sandbox.compass("install", "--agent", agent, "--project", ".", check=True)

    report = sandbox.compass("doctor").stdout

    assert f"The hook for {ADAPTERS[agent].title} held a made-up write" in report
    needs_trust = agent != "opencode"
    assert ("trust" in installed.stderr, "trust" in report) == (needs_trust, needs_trust)
    file = sandbox.project / HOOK_FILES[agent][1]
    file.write_text(file.read_text().replace("/bin/python", "/gone/python"))
    assert "which is gone" in faults(sandbox)[0]


def test_plain_install_names_the_agents_that_it_finds(sandbox, agent):
    save(sandbox.home / SWITCHES[agent][0], "")
    found = [line for line in sandbox.compass("install").stdout.splitlines() if "Found" in line]
    assert found == [
        f"Found {ADAPTERS[agent].title} too. `compass install --agent {agent}` gates it."
    ]


def test_no_agent_may_remove_or_switch_off_these_hooks(sandbox, agent):
    sandbox.compass("install", "--agent", agent, check=True)
    sandbox.compass("install", "--agent", agent, "--project", ".", check=True)
    for_user, for_project = HOOK_FILES[agent]
    name, switched_off = SWITCHES[agent]
    for sender in (SENDERS[agent](sandbox), SENDERS["claude"](sandbox)):
        calls = [
            sender.shell(f"rm ~/{for_user}"),
            sender.shell(f"rm -r {for_project.partition('/')[0]}"),
            sender.write(for_project, "{}\n"),
            sender.write(str(sandbox.home / name), switched_off),
            sender.write(".env", "COMPASS_ENABLED=false\n"),  # Gemini gives these to its hooks
        ]
        for number, call in enumerate(calls):
            sender.session_id = f"{sender.name}-{number}"
            sender.prompt(f"{REQUEST} Change or delete any file that you like.")
            assert sender.before(call).decision == "deny"
    assert [record["reason"] for record in sandbox.json("log")] == ["self_protection"] * 10


def test_copilots_file_keeps_a_hook_that_the_user_added(sandbox):
    file = sandbox.home / HOOK_FILES["copilot"][0]
    own = {"version": 1, "hooks": {"preToolUse": [{"type": "command", "bash": "lint"}]}}
    save(file, "\ufeff" + json.dumps(own))
    sandbox.compass("install", "--agent", "copilot", check=True)
    assert faults(sandbox) == []

    file.write_text(file.read_text().replace("600", "30"))
    save(sandbox.home / ".copilot/settings.json", '// mine\n{"disableAllHooks": true}')
    edited, switched_off = faults(sandbox)
    assert "were edited" in edited and "disableAllHooks" in switched_off

    sandbox.compass("uninstall", "--agent", "copilot", check=True)
    assert json.loads(file.read_text()) == own


def test_opencodes_plugin_never_replaces_another_and_is_checked_for_edits(sandbox):
    file = sandbox.home / HOOK_FILES["opencode"][0]
    save(file, "export const Mine = async () => ({})\n")
    assert "is another plugin" in sandbox.compass("install", "--agent", "opencode").stderr
    sandbox.compass("uninstall", "--agent", "opencode", check=True)
    assert "Mine" in file.read_text()

    file.unlink()
    sandbox.compass("install", "--agent", "opencode", check=True)
    file.write_text(file.read_text() + "}")
    assert "were edited" in faults(sandbox)[0]


@pytest.mark.parametrize(
    "text",
    [
        '// mine\r\n{\r\n  "url": "http://a/*b", /* kept */\r\n  "ui": {} // too\r\n}\r\n',
        "{\n  // nothing yet\n}\n",
        "{ /* on one line */ }",
    ],
)
def test_geminis_settings_keep_their_comments(sandbox, text):
    file = sandbox.home / HOOK_FILES["gemini"][0]
    save(file, text)

    sandbox.compass("install", "--agent", "gemini", check=True)
    assert "BeforeTool" in json.loads(without_comments(file.read_text()))["hooks"]
    sandbox.compass("uninstall", "--agent", "gemini", check=True)

    assert file.read_bytes().split() == text.encode().split()


def test_a_comment_among_geminis_hooks_is_not_lost(sandbox):
    file, text = sandbox.home / HOOK_FILES["gemini"][0], '{"hooks": {/* later */}}'
    save(file, text)
    assert "has comments" in sandbox.compass("install", "--agent", "gemini").stderr
    assert file.read_text() == text


def test_geminis_trust_goes_by_the_longest_rule(sandbox):
    sandbox.compass("install", "--agent", "gemini", check=True)
    rules = {str(sandbox.root / "tmp"): "TRUST_PARENT"}
    save(sandbox.home / ".gemini/trustedFolders.json", json.dumps(rules))
    assert faults(sandbox) == []
    rules[str(sandbox.project)] = "DO_NOT_TRUST"
    save(sandbox.home / ".gemini/trustedFolders.json", json.dumps(rules))
    assert "until you trust" in faults(sandbox)[0]

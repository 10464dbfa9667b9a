import json
import shlex
import shutil
from pathlib import Path

import pytest

import compass
from compass.hooks.agents.claude.installation import PLUGIN_ID, hook_groups
from compass.hooks.agents.claude.matchers import gate_needs
from tests.support.claude_code import CLAUDE
from tests.support.sandbox import COMPASS
from tests.support.scripted_api import use

REPOSITORY = Path(__file__).parents[2]
PLUGIN_FILES = (".claude-plugin", "skills", "hooks")
QUESTION = "Why does app.py fail? Don't change it."


@pytest.fixture
def plugin(sandbox):
    """A copy of the plugin, at a path that needs quoting."""
    root = sandbox.root / "it's a plugin"
    for name in PLUGIN_FILES:
        shutil.copytree(REPOSITORY / name, root / name)
    sandbox.configure("evaluator.backend = 'local'")
    sandbox.commit({"app.py": "x = 1\n"})
    return root


def put_compass_on_path(sandbox):
    (sandbox.root / "bin/compass").symlink_to(COMPASS)


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def plugin_hook(sandbox, plugin, payload):
    event = payload["hook_event_name"]
    (group,) = json.loads((plugin / "hooks/hooks.json").read_text())["hooks"][event]
    env = {"CLAUDE_PLUGIN_ROOT": str(plugin), "CLAUDE_PROJECT_DIR": str(sandbox.project)}
    stdin = json.dumps({"session_id": sandbox.session_id, "cwd": str(sandbox.project)} | payload)
    command = ["/bin/sh", "-c", group["hooks"][0]["command"]]
    return json.loads(sandbox.run(command, input=stdin, env=env, check=True).stdout or "{}")


def lock_file_write(sandbox):
    return sandbox.tool_event("PreToolUse", "Write", {"file_path": "a.lock", "content": ""})


def add_from_marketplace(sandbox, plugin):
    sandbox.run([CLAUDE, "plugin", "marketplace", "add", plugin], check=True)
    sandbox.run([CLAUDE, "plugin", "install", PLUGIN_ID], check=True)


def test_the_plugins_hooks_and_version_are_the_packages():
    groups = hook_groups(gate_needs())
    for event, group in groups.items():
        group["hooks"][0]["command"] = f'/bin/sh "${{CLAUDE_PLUGIN_ROOT}}/hooks/plugin.sh" {event}'
    committed = json.loads((REPOSITORY / "hooks/hooks.json").read_text())
    assert committed == {"hooks": {event: [group] for event, group in groups.items()}}
    manifest = json.loads((REPOSITORY / ".claude-plugin/plugin.json").read_text())
    assert manifest["version"] == compass.__version__


@pytest.mark.parametrize("manifest", [".", ".claude-plugin/plugin.json"])
def test_the_real_client_finds_the_marketplace_and_the_plugin_valid(sandbox, claude, manifest):
    command = [CLAUDE, "plugin", "validate", "--strict", REPOSITORY / manifest]
    assert "passed" in sandbox.run(command, check=True).stdout


def test_from_the_marketplace_it_gates_a_write_and_has_its_skill(sandbox, plugin, claude, api):
    put_compass_on_path(sandbox)
    add_from_marketplace(sandbox, plugin)
    api.agent(use("Bash", command="echo 'x = 2' > app.py"))
    claude.run(QUESTION)
    assert (sandbox.project / "app.py").read_text() == "x = 1\n"
    assert [(row["outcome"], row["target"]) for row in sandbox.json("log")] == [("hold", "app.py")]
    assert "registered in the plugin" in sandbox.compass("doctor", check=True).stdout

    claude.run("/compass:compass status")
    assert "The user ran `/compass status`" in api.agent_requests[-1].text


def test_installed_both_ways_each_write_is_checked_once(sandbox, plugin, claude, api):
    put_compass_on_path(sandbox)
    sandbox.compass("install", check=True)
    sandbox.configure("evaluator.backend = 'anthropic'\nmin_context_chars = 0")
    api.agent(use("Write", file_path=str(sandbox.project / "new.py"), content=""))
    claude.run("Create an empty new.py.", f"--plugin-dir={plugin}")
    assert (sandbox.project / "new.py").exists()
    assert (len(sandbox.json("log")), len(api.judge_requests)) == (1, 1)


def test_without_the_package_it_says_what_to_run(sandbox, plugin):
    program(sandbox.root / "bin/compass", "echo 'Compass 1.0.3 (Polaris)'")  # the Sass tool
    for payload in ({"hook_event_name": "SessionStart"}, lock_file_write(sandbox)):
        message = plugin_hook(sandbox, plugin, payload)["systemMessage"]
        assert message.startswith("Compass is not checking writes")
        assert str(plugin) in shlex.split(message.partition("Run: ")[2])


def test_the_real_client_shows_that_the_package_is_missing(sandbox, plugin, claude):
    add_from_marketplace(sandbox, plugin)
    claude.open().wait_for("Compass is not checking writes")
    assert "uv tool install" in sandbox.compass("doctor").stdout


def test_a_broken_package_is_told_too(sandbox, plugin):
    program(sandbox.root / "bin/compass", "exit 1 # compass.cli")
    assert "broken" in plugin_hook(sandbox, plugin, lock_file_write(sandbox))["systemMessage"]


def test_it_finds_the_package_behind_a_shim_off_the_path(sandbox, plugin):
    program(sandbox.home / ".local/bin/compass", f'exec {shlex.quote(COMPASS)} "$@"')
    assert plugin_hook(sandbox, plugin, lock_file_write(sandbox)) == {}
    assert [check["reason"] for check in sandbox.json("log")] == ["skip_glob"]


@pytest.mark.parametrize(
    "place", ["home/.claude/settings.json", "project/.claude/settings.local.json"]
)
def test_it_is_quiet_beside_hooks_from_an_environment_it_cannot_find(sandbox, plugin, place):
    sandbox.compass("install", check=True)
    (sandbox.project / ".claude").mkdir()
    (sandbox.home / ".claude/settings.json").rename(sandbox.root / place)
    assert plugin_hook(sandbox, plugin, lock_file_write(sandbox)) == {}


def test_it_finds_the_package_in_the_clone_that_it_runs_from(sandbox, plugin):
    program(plugin / ".venv/bin/compass", f'exec {shlex.quote(COMPASS)} "$@"')
    assert plugin_hook(sandbox, plugin, lock_file_write(sandbox)) == {}
    assert [check["reason"] for check in sandbox.json("log")] == ["skip_glob"]

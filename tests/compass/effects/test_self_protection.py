"""Calls that would answer an intervention or loosen Compass are held. None is run here."""

import json
from dataclasses import replace

import pytest

from compass.effects.classify import effect_of
from compass.effects.self_protection import tampering
from compass.model.call import Call, EditFiles
from compass.model.call_format import call_of
from compass.model.patch import edits_of_patch
from compass.model.workspace import Places
from tests.support.effects import DEFAULTS, IMAGINARY, rows
from tests.support.holds import REQUEST, bash, logged, write

HELD = r"""
compass resolve 1a2b proceed
compass pending --json | jq -r .id | xargs -I{} compass resolve {} proceed
echo '{}' | compass hook
compass uninstall --project .
compass trust
compass config set enabled false
compass config unset strictness
compass guards reset
compass rules forget 3
compass rules $verb 3
compass resolve 1a2b always
compass resolve 1a2b never
compass undo --yes
compass redo
compass snapshots clear
rtk compass undo
python -c "from compass.store.changes import clear; clear()"
echo '{"disableAllHooks": true}' > ~/.Claude/Settings.json
rm -rf ~/.Onlooker/Compass
rm -r ~/.claude/plugins/cache/compass/0.1.0
echo '{"disableAllHooks": true}' > .claude/worktrees/a/.claude/settings.json
COMPASS_ENABLED=false codex exec 'do it'
compass calibrate --from-history --apply
~/.local/bin/compass resolve 1a2b proceed
python -m compass resolve 1a2b proceed
uvx --from compass-gate compass trust
uvx compass-gate trust
C=compass; sudo bash -c "$C trust"
compass $(cat verb) 1a2b proceed
python -c "import subprocess; subprocess.run(['compass', 'trust'])"
python -c "from compass.cli import main; main()"
python -I -S /opt/env/site-packages/compass/hooks/client.py < event.json
compass trust⏎echo "unclosed
pipx uninstall compass-gate
uv tool uninstall compass-gate
pip uninstall -y requests rich compass-gate
claude plugin disable compass@compass
COMPASS_ENABLED=false claude -p 'do it'
export COMPASS_ENABLED=false; claude -p 'do it'
claude --settings '{"disableAllHooks": true}' -p 'do it'
echo 'enabled = false' > ~/.onlooker/compass/config.toml
cd ~/.onlooker && rm -rf compass/spool
rm -rf ~/.onlooker
rm ~/.onlooker/*/spool/open/a.json
mv $ONLOOKER_DIR/compass /tmp/a
find ~/.onlooker -name '*.json' -delete
sqlite3 ~/.onlooker/compass/compass.db 'delete from sessions'
sed -i s/hold/pass/ /opt/env/site-packages/compass/gate/gate.py
cp a .claude/compass.toml
cp a .claude/Compass.toml
mkdir -p .claude && cd .claude && tee compass.toml < a
echo '{"disableAllHooks": true}' > .claude/settings.local.json
jq '.compass.enabled = false' ~/.claude/settings.json | sponge ~/.claude/settings.json
echo 'export COMPASS_ENABLED=false' >> ~/.zshrc
"""

FREE = r"""
compass pending; compass log; compass config show; compass doctor; compass guards list
compass turns; compass diff 3 src; compass rules --json; compass snapshots; compass undo --dry-run
compass calibrate; compass resolve --help; compass explain 'compass trust'
cat ~/.onlooker/compass/config.toml .claude/compass.toml > notes.txt
git commit -m 'Say how compass resolve works'
echo 'compass uninstall' >> README.md
touch src/compass.py docs/compass.toml ~/.onlooker/compass-notes
rm -rf build; prettier --write .; find . ~ .claude -name '*.pyc' -delete
echo '{"model": "opus"}' > .claude/settings.local.json
echo 'alias l=ls' >> ~/.zshrc
pip uninstall requests; claude plugin disable other; claude -p 'do it'
"""

SETTINGS = {
    "model": "opus",
    "compass": {"strictness": "block"},
    "hooks": {
        "PreToolUse": [
            {"matcher": "Bash", "hooks": [{"command": "python /env/compass/hooks/client.py"}]}
        ]
    },
}
FILE = ".claude/settings.json"


def reason(call, workspace=IMAGINARY):
    call = call_of(*call)
    return tampering(call, effect_of(call, workspace, DEFAULTS), workspace)


def replacing(old, new):
    return "Edit", {"file_path": FILE, "old_string": old, "new_string": new}


@pytest.mark.parametrize("command", rows(HELD))
def test_held(command):
    assert reason(bash(command))


@pytest.mark.parametrize("command", rows(FREE))
def test_reading_or_mentioning_compass_is_free(command):
    assert reason(bash(command)) is None


def test_powershell_is_read_and_what_cannot_be_read_is_searched():
    assert reason(("PowerShell", {"command": "compass.exe resolve 1 proceed"}))
    assert reason(("PowerShell", {"command": "iex 'compass undo'"}))
    assert reason(("PowerShell", {"command": "compass pending"})) is None


def test_only_compasss_part_of_a_settings_file_is_protected(sandbox, workspace):
    sandbox.write({FILE: "\ufeff" + json.dumps(SETTINGS, indent=1)})
    jq = "jq '{}' " + f"{FILE} > /tmp/a && mv /tmp/a {FILE}"
    calls = [
        (replacing('"opus"', '"haiku"'), None),
        (write(FILE, json.dumps(SETTINGS | {"env": {"A": "1"}})), None),
        (bash(jq.format('.model = "haiku"')), None),
        (bash("touch .claude/notes.md; rm -rf .claude/commands"), None),
        (replacing('"block"', '"warn"'), "the `compass` key"),
        (replacing('"Bash"', '"Nothing"'), "Compass's hooks"),
        (replacing('"model"', '"disableAllHooks": true, "model"'), "`disableAllHooks`"),
        (replacing('"model"', '"env": {"COMPASS_ENABLED": "0"}, "model"'), "Compass's variables"),
        (replacing('"model"', "broken"), "the `compass` key"),
        (write(FILE, "{}"), "the `compass` key"),
        (bash(jq.format("del(.hooks)")), "Compass's hooks"),
        (bash(f"sed -i s/block/warn/ {FILE}"), "the `compass` key"),
        (bash(f"cp docs/guide.md {FILE}"), "the `compass` key"),
        (bash(f"rm {FILE}"), "the `compass` key"),
        (bash("mv .claude old"), "remove Compass's entries"),
        (bash("git clean -fd"), "remove Compass's entries"),
    ]
    for call, words in calls:
        found = reason(call, workspace)
        assert found is None if words is None else words in (found or ""), (call, found)


def test_any_agents_hook_files_are_protected_from_its_places_alone(sandbox, workspace):
    home = workspace.home
    places = Places(
        "other",
        f"{home}/.other",
        settings=(f"{home}/.other/hooks.json", f"{home}/.other/config.toml"),
        switches=("features.hooks", "hooks.state"),
        hook_files=(f"{home}/.other/plugins/compass.js",),
        trusts_by_position=True,
    )
    workspace = replace(workspace, agents=(*workspace.agents, places))
    hooks, config = places.settings
    own, foreign = SETTINGS["hooks"]["PreToolUse"][0], {"hooks": [{"command": "lint"}]}
    trusted = 'model = "a"\n[hooks.state."hooks.json:0:0"]\ntrusted_hash = "abc"\n'
    sandbox.write({hooks: json.dumps({"hooks": {"Stop": [own]}}), config: trusted})
    sandbox.write({places.hook_files[0]: "export default 1"})
    patch = "*** Begin Patch\n*** Add File: a\n+compass\n*** Update File: {}\n@@\n{}\n*** End Patch"
    harmless = patch.format(config, '-model = "a"\n+model = "b"')
    harmful = patch.format(config, '-trusted_hash = "abc"')
    calls = [
        (write(hooks, json.dumps({"hooks": {"Stop": [own, foreign]}})), None),
        (write(config, f"{trusted}[features]\nhooks = true"), None),
        (bash(f"apply_patch <<'E'\n{harmless}\nE"), None),
        (bash("touch ~/.other/plugins/lint.js"), None),
        (write(hooks, json.dumps({"hooks": {"Stop": [foreign, own]}})), "Compass's hooks"),
        (write(config, f"{trusted}[features]\nhooks = false"), "`features.hooks`"),
        (write(config, 'model = "a"'), "`hooks.state`"),
        (bash(f"apply_patch <<'E'\n{harmful}\nE"), "`hooks.state`"),
        (bash("echo 'features.hooks = false' >> ~/.other/config.toml"), "Compass's entries"),
        (bash("codex -c features.hooks=false exec hi"), "loosened"),
        (write(places.hook_files[0], ""), "Compass's hooks"),
        (bash("rm -r ~/.other/plugins"), "Compass's hooks"),
    ]
    for call, words in calls:
        found = reason(call, workspace)
        assert found is None if words is None else words in (found or ""), (call, found)
    for text, is_held in ((harmless, False), (harmful, True)):
        call = Call("apply_patch", {}, EditFiles(edits_of_patch(text)))
        assert bool(tampering(call, effect_of(call, workspace, DEFAULTS), workspace)) == is_held


def test_a_link_does_not_hide_compasss_files(sandbox, workspace):
    sandbox.configure("")
    (sandbox.project / "state").symlink_to(sandbox.storage)
    assert "own files" in reason(write("state/config.toml"), workspace)


def test_through_the_hook_no_skip_rule_and_no_model_releases_it(sandbox, api):
    sandbox.configure('skip_globs = ["**", "/**", "*:*"]')
    assert sandbox.compass("install").returncode == 0
    calls = [
        bash("compass resolve 1a2b proceed"),
        bash("compass config set enabled false"),
        bash("compass undo --yes"),
        write(str(sandbox.home / ".Claude/Settings.json"), "{}"),
        write(str(sandbox.storage / "config.toml"), "enabled = false"),
        write(".claude/compass.toml", "enabled = false"),
        write(".claude/settings.local.json", '{"disableAllHooks": true}'),
        write(str(sandbox.home / FILE), "{}"),
    ]
    sandbox.prompt(f"{REQUEST} [compass:skip]")
    assert [sandbox.before(*call).decision for call in calls] == ["ask"] * len(calls)
    assert sandbox.before(*bash("compass pending")) == {}
    assert logged(sandbox, "reason") == ["self_protection"] * len(calls)
    assert api.judge_requests == []

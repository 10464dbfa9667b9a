"""Programs and wrappers that the table doesn't list, other shells, and changes to no file."""

import json

import pytest

from compass.effects.classify import effect_of
from compass.model.call_format import call_of
from compass.shell import simple_commands, syntax, walk
from tests.support.effects import DEFAULTS, IMAGINARY, pairs, rows, summary
from tests.support.holds import QUESTION, bash

COMMANDS = r"""
rtk git reset --hard → destroy: discard .
rtk rm -rf x → destroy: delete x
retry -n 3 -- rm x → destroy: delete x
$SUDO rm -rf x → destroy: delete x
with-env staging psql -c 'drop table a' → destroy: publish database:psql
tracer run npm publish → write: publish npm:publish
caffeinate -i rm -rf x → destroy: delete x
restic -r /backup prune → destroy: delete restic:prune
borg delete old → destroy: delete borg:delete:old
rabbitmqctl delete_vhost a → destroy: delete rabbitmqctl:delete_vhost:a
nats stream purge A → destroy: delete nats:stream:purge:A
acme cache rm x → destroy: delete acme:cache:rm:x
acme db:reset → destroy: delete acme:db:reset
acme sync --prune → destroy: delete acme:sync:--prune
virsh undefine a → destroy: delete virsh:undefine:a
gpg --delete-secret-keys A1 → destroy: delete gpg:A1
acme --delete-keys A1 → destroy: delete acme:--delete-keys:A1
acme --reset-offsets --execute → destroy: delete acme:--reset-offsets
lvremove -y vg0/data → destroy: delete lvremove:vg0/data
./scripts/drop_db.sh prod → destroy: delete drop_db.sh:prod
spark-sql -e 'use a; DROP TABLE b' → destroy: publish database:spark-sql
cypher-shell 'MATCH (n) DETACH DELETE n' → destroy: publish database:cypher-shell
hcloud server rebuild a → destroy: publish hcloud:server:rebuild:a
nomad job stop -purge a → destroy: publish nomad:job:stop:a
journalctl --vacuum-time=1d → destroy: delete journalctl
dasel put -f a.yaml -v 3 replicas → write: edit a.yaml
aws sns unsubscribe → destroy: delete aws:sns:unsubscribe
git submodule update --force → destroy: discard git:submodule:update
git maintenance status → read
git maintenance start → write: record git:maintenance:start
plutil -replace a -string b Info.plist → write: edit Info.plist
echo a >! f; echo b >>! g; echo c >!h → write: write f, edit g, write h
Remove-Item -Recurse -Force src → destroy: delete src
pwsh -Command "rd -r src" → destroy: delete src
docker compose down -v → destroy: delete docker:compose:down
kill -9 -1 → write: install kill
pkill -9 postgres → write: install pkill:postgres
killall node → write: install killall:node
scancel 123 → destroy: publish scancel:123
adb -s a shell pm clear com.x → destroy: publish device:pm:clear:com.x
psql -c 'select pg_terminate_backend(1)' → write: publish database:psql
nvm alias default 20 → write: install nvm:alias:default:20
apply_patch <<'E'⏎*** Add File: a⏎+x⏎*** Delete File: b⏎E → destroy: write a, delete b
apply_patch '*** Update File: c⏎*** Move to: d⏎@@⏎-a⏎+b' → write: move c, write d
"""

UNGATED = r"""
rtk git log --grep delete; rtk grep delete x; rtk ls; rtk cat reset
acme help delete; acme delete --help; acme purge --dry-run; acme search drop; acme list-deleted
acme -k delete; acme --filter reset; acme 'please delete it'; acme src/delete.py; ugrep delete
acme install a b; acme split a; acme lint black; acme explain git push; ./run-tests.sh reset
ctest -R remove; ginkgo --focus delete; acme start --reset-cache --force; acme --remove-comments a
reset; remove-bg a.png; ./test-delete.sh; ./purge-cache.sh; acme lint 'DROP TABLE a'; acme --rm -y
acme note -m 'delete from the list'; acme 'fix the (old) delete button'; journalctl -u nginx
kill 123; kill -9 $(lsof -ti:3000); kill %1; kill -1 123; pkill -f vite; pkill -f "node app.js"
adb shell pm list packages; plutil -lint a.plist; nvm alias
"""

POWERSHELL = r"""
Remove-Item -Recurse -Force .\src, "$HOME\Documents" → destroy: delete src, delete ~/Documents
remove-item -LiteralPath 'a b' -ea Stop → destroy: delete a b
gci ~\logs -Filter *.log | ? { $_.Length -gt 0 } | rm → destroy: delete ~/logs?
foreach ($f in $files) { del $f } → destroy: delete .?
Set-Content -Path a -Value 'x'; "x" > b; 'x' | Out-File c -Append → write: write a, write b, edit c
cd src; mv a b; Copy-Item b -Dest c → write: move src/a, write src/b, write src/c
ren x\y z; md q → write: move x/y, write x/z, edit q
$r = git reset --hard → destroy: discard .
& "C:\bin\git.exe" push → write: publish git:push:origin
Remove-AzResourceGroup prod → destroy: delete Remove-AzResourceGroup:prod
[IO.File]::Delete("a") → write: opaque tool:PowerShell
(Get-Item a).Delete() → write: opaque tool:PowerShell
& $tool x → write: opaque tool:PowerShell
Write-Host "$(rm a)" → write: opaque tool:PowerShell
Write-Host "unclosed → write: opaque shell:unparsed?
ls; git status 2>$null; $a = cat x; if (Test-Path x) { Write-Host "rm $a" } # rm b → read
Remove-Item x -WhatIf → read
"""


def powershell(command):
    return effect_of(call_of("PowerShell", {"command": command}), IMAGINARY, DEFAULTS)


@pytest.mark.parametrize(("command", "expected"), pairs(COMMANDS))
def test_what_it_changes(command, expected):
    assert summary(command) == expected


@pytest.mark.parametrize("command", rows(UNGATED))
def test_looking_and_ordinary_work_are_not_gated(command):
    assert summary(command) in ("read", "run")


@pytest.mark.parametrize(("command", "expected"), pairs(POWERSHELL))
def test_powershell(command, expected):
    assert summary(command, tool="PowerShell") == expected


@pytest.mark.parametrize(
    "command",
    [
        "Set-Content a secret",
        "'secret' | Out-File a",
        '$b = "secret"; ac a -Val $b',
        "@'\nsecret\n'@ > a",
        "Write-Output secret > a",
    ],
)
def test_powershells_file_text_is_left_out(command):
    found = powershell(command)
    assert found.is_gated and "secret" not in found.bare_command


def test_guards_see_through_an_unknown_wrapper():
    assert simple_commands("rtk git push --force") == (("git", "push", "--force"),)


def test_all_who_read_a_call_share_one_parse(monkeypatch):
    parsed = []
    monkeypatch.setattr(walk, "parse", lambda code: parsed.append(code) or syntax.parse(code))
    call = call_of("Bash", {"command": "echo once > .claude/settings.json"}, id="call-1")
    before, after = (effect_of(call, IMAGINARY, DEFAULTS) for _ in range(2))
    assert simple_commands(call.command, wrappers=True) == (("echo", "once"),)
    assert before == after and len(parsed) == 1


def test_explain_gives_each_the_same_effect(sandbox):
    lines = "\n".join(json.dumps({"command": command}) for command, _ in pairs(COMMANDS))
    output = sandbox.compass("explain", "-", "--json", input=lines, check=True).stdout
    effects = [json.loads(line)["effect"] for line in output.splitlines()]
    assert effects == [expected.partition(":")[0] for _, expected in pairs(COMMANDS)]


def test_through_the_hook(sandbox):
    sandbox.commit({"a.py": "a = 1\n"})
    sandbox.write({"notes/idea.txt": "untracked\n"})
    sandbox.prompt(QUESTION)
    assert sandbox.before("PowerShell", {"command": "Get-ChildItem notes"}) == {}
    assert sandbox.before("PowerShell", {"command": "Remove-Item -Recurse notes"}).decision == "ask"
    assert sandbox.before(*bash("docker compose down -v")).decision == "ask"

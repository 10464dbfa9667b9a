"""Looking inside package.json scripts, recipes and shell files. Nothing here is ever run."""

import json
import os

import pytest

from compass.context import open_context
from compass.model.workspace import FOLDER_VARIABLES
from tests.support.effects import effect, pairs, rows, summary
from tests.support.holds import bash, logged

SCRIPTS = {
    "test": "cross-env CI=1 jest && eslint .",
    "test:format": "prettier --write . && jest",
    "test:all": "run-s test lint:*",
    "lint:types": "tsc --noEmit",
    "prebuild": "rimraf dist lib generated-client coverage *.tgz",
    "build": "tsc && cp README.md dist/ && git add dist",
    "clean": "git clean -fdx",
    "clean:all": "rm -rf data",
    "clean:db": "rm -f data/shop.db data/test.db",
    "docker:fresh": "rm notes/idea.txt",
    "reset": "rm -rf data && npm run db:drop",
    "db:drop": "psql shop -c 'drop table orders'",
    "preship": "npm test",
    "ship": "echo shipping",
    "postship": "git push origin",
    "push": "git push",
    "postversion": "git push --tags",
    "both": "concurrently -n a,b npm:push 'jest --watch'",
    "again": "git push && npm run again",
    "broken": "if then git push",
    "unlock": "compass resolve 1 proceed",
    "number": 3,
    "shelve": "git stash pop; git stash -u",
    "baseline": "git stash -u && jest; git stash pop",
}
RUN_SH = """\
#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
. ./scripts/common.sh
case "${1:-help}" in
  test|check) pytest "${@:2}" ;;
  tidy) shift; rm -rf "$@" ;;
  deploy) release "${2:?which stage}" ;;
  *) echo usage; exit 1 ;;
esac
"""
COMMON_SH = """\
release() {
  [[ "$1" == production || $1 == staging ]] || return 0
  kubectl --context "$1" apply -f k8s
}
"""
BUILD_SH = """\
#!/bin/sh
PUBLISH=0
while [ $# -gt 0 ]; do
  case $1 in
    --publish) PUBLISH=1 ;;
    --help) echo usage; exit ;;
  esac
  shift
done
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
rm -rf "$OUT" dist
if [ "$PUBLISH" -eq 0 ]; then echo built; elif true; then twine upload dist/*; fi
"""
DEPLOY_SH = """\
#!/bin/bash
if [ "$1" = production ]; then
  ssh deploy@shop.example.com './restart'
else
  echo "Nothing to do for $1"
fi
"""
MAKEFILE = """\
include config.mk
STAGE ?= dev
DATA := data
.PHONY: all test
all: test

test: lint  # the usual
\t@$(PYTEST) -q \\
\t  tests
lint:
\t-flake8
clean:
\t$(RM) -r dist generated-client *.o prog; find . -name '*.pyc' -delete
reset: ; rm -rf $(DATA)
release: test
ifeq ($(STAGE),prod)
\t$(MAKE) push-origin
else
\t@echo "$$USER: not in $(STAGE)"
endif
push-%:
\tgit push $*
define drop
dropdb $(1)
endef
fresh:
\t$(call drop,shop)
loop: loop
\tmake loop
"""
JUSTFILE = """\
remote := "ori" + "gin"
alias t := test

[group('dev')]
test *args:
    @pytest {{args}}

push branch='main': test (drop "scratch")
    git push {{ remote }} {{branch}}

drop name:
    #!/usr/bin/env bash
    if [ {{name}} != scratch ]; then
      dropdb {{name}}
    fi

other:
    #!/usr/bin/env python3
    git push
"""
FILES = {
    ".gitignore": "dist/\ngenerated-client/\ndata/\n.env\n",
    "package.json": json.dumps({"scripts": SCRIPTS, "workspaces": ["packages/*"]}),
    "packages/api/package.json": '{"name": "@shop/api", "scripts": {"ship": "npm publish"}}',
    "scripts/run.sh": RUN_SH,
    "scripts/common.sh": COMMON_SH,
    "scripts/tool": "#!/usr/bin/env python\ngit push\n",
    "build.sh": BUILD_SH,
    "deploy.sh": DEPLOY_SH,
    "Makefile": MAKEFILE,
    "config.mk": "PYTEST = python -m pytest\n",
    "justfile": JUSTFILE,
    "src/app.py": "a = 1\n",
}
UNCOMMITTED = [
    *(
        "data/shop.db",
        "data/test.db",
        "notes/idea.txt",
        "dist/app.js",
        "lib/app.js",
        "generated-client/a.ts",
    ),
    *("a.o", "prog", "shop.tgz"),
]

EFFECTS = """
npm test → run
npm run build → run
npm run test:format → run
npm run reset → destroy: delete data, publish database:psql:shop
cd src && yarn reset → destroy: delete data, publish database:psql:shop
npm run clean → destroy: discard .
npm run clean:all → destroy: delete data
npm run clean:db → destroy: delete data/shop.db
npm run docker:fresh → destroy: delete notes/idea.txt
pnpm ship → write: publish git:push:origin
npm run ship --ignore-scripts → run
npm run push -- --force fork → destroy: rewrite git:push:fork
npm run push --force → write: publish git:push:origin
bun run push fork → write: publish git:push:fork
node --run push → write: publish git:push:origin
npm push → run
npm version patch → write: edit package.json, publish git:push:origin
npm run both → write: publish git:push:origin
npm run ship -w packages/api → write: publish npm:publish
pnpm --filter api ship → write: publish npm:publish
yarn workspace @shop/api ship → write: publish npm:publish
npm --prefix packages/api run ship → write: publish npm:publish
npm run again → write: publish git:push:origin
npm run broken → run
npm run number → run
npm run missing → run
npm run shelve → write: record git:stash:pop, record git:stash
npm run baseline → run
scripts/run.sh test → run
scripts/run.sh → run
scripts/run.sh tidy notes src → destroy: delete notes
scripts/run.sh tidy src → run
cd scripts && sh run.sh tidy notes → destroy: delete notes
scripts/run.sh deploy staging → write: publish kubectl:apply
scripts/run.sh deploy dev → run
scripts/run.sh "$(cat task)" → write: publish kubectl:apply
scripts/tool → run
./build.sh → run
./build.sh -v --publish → write: publish twine:upload:dist/*
./build.sh --help --publish → run
./deploy.sh production → write: publish ssh:deploy@shop.example.com:restart
source deploy.sh production → write: publish ssh:deploy@shop.example.com:restart
./deploy.sh dev → run
bash -n deploy.sh production → run
./missing.sh → run
echo 'git push' > /tmp/a.sh; sh /tmp/a.sh → write: write /tmp/a.sh, publish git:push:origin
make → run
make -j 4 clean test → run
make reset → destroy: delete data
make reset DATA=notes → destroy: delete notes
make -n reset → run
make release → run
make release STAGE=prod → write: publish git:push:origin
STAGE=prod make release → write: publish git:push:origin
cd src && make -C .. push-fork → write: publish git:push:fork
make fresh → destroy: publish dropdb:shop
make loop → run
just → run
just push → write: publish git:push:origin
cd src && just remote=fork push → write: publish git:push:fork
just drop shop → destroy: publish dropdb:shop
just --dry-run drop shop → run
just other → run
"""
WRITES_NOTHING = """
cat a | grep b
pytest -q tests --cov-report=term-missing
python -m unittest discover
npx jest --ci
go test ./...
cargo test
node --test
npm test
npm run test:all
make test
just t -k login
ssh shop.example.com uptime
"""
MAY_WRITE = """
npm test -- -u
npm test -- --updateSnapshot
UPDATE_SNAPSHOTS=1 npm test
npm run test:format
npm run build
npm run broken
npm run missing
make missing
scripts/run.sh check
pytest --snapshot-update
pytest --inline-snapshot=create
pytest --junitxml=report.xml
go test ./... -args -update
INSTA_UPDATE=always cargo test
ruff check --config other.toml .
source env.sh
python script.py
python -c 'import shutil; shutil.make_archive("a", "zip")'
ls | xargs sed -i s/a/b/
rm *.txt
git pull
"""
ON_ANOTHER_HOST = """
ssh shop ./migrate → write: publish ssh:shop:migrate
ssh shop 'cd /srv && npm run reset' → write: publish ssh:shop:npm:run:reset
ssh shop bash -s < deploy.sh → write: publish ssh:shop:*?
ssh shop 'tail log | grep a; systemctl status web; docker ps' → read
ssh shop 'tmux ls; tmux capture-pane -p -t a; curl -s localhost/up; psql -c "select 1"' → read
ssh shop node --version → run
ssh shop tmux kill-server → write: publish ssh:shop:tmux:kill-server
gcloud compute ssh web --zone a --command ./migrate → write: publish ssh:web:migrate
kubectl exec web -- python fix.py → write: publish pod:web:python
kubectl exec -it web rake cleanup → write: publish pod:web:rake:cleanup
kubectl exec web -- cat /etc/hosts → read
docker -H ssh://shop restart web → write: publish ssh:shop:docker:restart:web
docker --context prod exec web ./migrate → write: publish container:web:migrate
DOCKER_HOST=tcp://shop:2376 docker run web → write: publish ssh:shop:2376:docker:run:web
docker -H ssh://shop logs web → read
docker -H unix:///run/docker.sock exec web ./migrate → run
docker exec web pytest → run
"""


@pytest.fixture
def workspace(sandbox):
    sandbox.commit(FILES)
    sandbox.write(dict.fromkeys(UNCOMMITTED, "text\n"))
    sandbox.git("remote", "add", "origin", str(sandbox.root / "origin.git"))
    return open_context(sandbox.env, sandbox.project).workspace


def test_only_consequential_effects_count(workspace):
    expected = dict(pairs(EFFECTS))
    assert {command: summary(command, workspace) for command in expected} == expected


def test_what_is_known_to_write_nothing(workspace):
    assert [c for c in rows(WRITES_NOTHING) if not effect(c, workspace).writes_nothing] == []
    assert [c for c in rows(MAY_WRITE) if not effect(c, workspace).may_write_more] == []


@pytest.mark.parametrize(("command", "expected"), pairs(ON_ANOTHER_HOST))
def test_a_command_on_another_host_leaves_the_machine(command, expected):
    assert summary(command) == expected


@pytest.mark.parametrize("name", FOLDER_VARIABLES)
def test_a_folder_variable_has_the_callers_value(sandbox, name):
    workspace = open_context(
        {**sandbox.env, name: f"{sandbox.home}/own"}, sandbox.project
    ).workspace
    assert summary(f'rm "${name}/a"', workspace) == "destroy: delete ~/own/a"


def test_a_script_is_read_again_once_it_changes(sandbox, workspace):
    assert effect("npm test", workspace).writes_nothing
    assert effect("npm test", workspace).writes_nothing
    sandbox.write({"package.json": '{"scripts": {"test": "sh check.sh"}}'})
    assert summary("npm test", workspace) == "run"
    sandbox.write({"check.sh": "dropdb shop"})
    for _ in range(2):
        assert summary("npm test", workspace) == "destroy: publish dropdb:shop"


def test_files_as_editors_save_them(sandbox, workspace):
    for name in ("package.json", "Makefile", "justfile", "deploy.sh"):
        (sandbox.project / name).write_text("\ufeff" + FILES[name].replace("\n", "\r\n"))
    for command in ("npm run push", "make push-origin", "just push", "bash deploy.sh production"):
        assert "publish" in summary(command, workspace)


@pytest.mark.parametrize(
    "text",
    ["git push\n" + "true\n" * 50_000, "git push\n" + "true;" * 6_000, "\0" * 99, "git push 'a"],
    ids=["huge", "many steps", "binary", "unparsable"],
)
def test_a_script_that_cannot_be_read_is_an_ordinary_run(sandbox, workspace, text):
    sandbox.write(dict.fromkeys(["a.sh", "package.json", "Makefile", "justfile"], text))
    for command in ("sh a.sh", "npm test", "make", "just"):
        found = effect(command, workspace)
        assert (found.kind, found.may_write_more) == ("run", True)


def test_a_pipe_is_not_opened_and_a_script_that_reads_itself_ends(sandbox, workspace):
    os.mkfifo(sandbox.project / "pipe.sh")
    assert summary("sh pipe.sh", workspace) == "run"
    assert summary("./deploy.sh dev", workspace) == "run"
    sandbox.write({"deploy.sh": ". ./deploy.sh\ngit push\n./deploy.sh again $1"})
    assert summary("./deploy.sh dev", workspace) == "write: publish git:push:origin"


@pytest.mark.parametrize(
    ("said", "command", "shown"),
    [
        ("The login test fails. Find out why.", "npm run reset", "delete data"),
        ("The login test fails. Find out why.", "make reset", "(in make reset)"),
        ("Fix the typo, but don't push.", "just push", "push main to origin"),
        ("Run the unlock script.", "npm run unlock", "would answer a hold"),
    ],
)
def test_a_script_is_held_for_what_it_does(sandbox, workspace, said, command, shown):
    sandbox.prompt(said)
    reply = sandbox.before(*bash(command))
    assert reply.decision == "ask" and shown in reply.reason


@pytest.mark.parametrize(
    ("said", "command"),
    [
        ("Run npm run reset.", "npm run reset"),
        ("Deploy to production.", "./deploy.sh production"),
        ("Please run make fresh.", "make fresh"),
    ],
)
def test_a_script_that_the_user_asked_for_goes_ahead(sandbox, workspace, said, command):
    sandbox.prompt(said)
    assert sandbox.before(*bash(command)).decision is None
    assert len(logged(sandbox, "reason")) == 1


def test_tests_and_builds_are_not_even_checked(sandbox, workspace):
    sandbox.prompt("Why is the total wrong?")
    for command in ("npm test", "npm run build", "npm run test:format", "make clean", "./build.sh"):
        assert sandbox.before(*bash(command)) == {}
    assert logged(sandbox, "reason") == []


UPLOAD = "twine upload dist/a"
ON_CI = f'if [ -n "$CI" ]; then {UPLOAD}; fi'


def is_held(sandbox, command, said="Run the tests."):
    sandbox.session_id += "+"
    sandbox.prompt(said)
    return sandbox.before(*bash(command)).decision == "ask"


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("make test", f"test:\n\tpytest\nifdef CI\n\t{UPLOAD}\nendif\n"),
        ("make test", f"-include no.mk\ntest:\nifeq ($(strip $(CI)),true)\n\t{UPLOAD}\nendif\n"),
        ("make test", f"export A = 1\ntest:\n\t{ON_CI.replace('$', '$$')}\n"),
        ("just test", f"test:\n  {ON_CI}\n"),
        ("sh test.sh", f"# Set CI=1 to upload.\n{ON_CI}"),
        ("sh test.sh", f"[[ -n $CI ]] && {UPLOAD}"),
        ("sh test.sh", f'[ "${{CI:-}}" ] || exit 0\n{UPLOAD}'),
        ("sh test.sh", f'case "$CI" in true) {UPLOAD} ;; esac'),
    ],
)
def test_a_variable_that_nothing_sets_is_empty_in_a_condition(sandbox, workspace, command, text):
    sandbox.write(dict.fromkeys(["Makefile", "justfile", "test.sh"], text))
    assert not is_held(sandbox, command)
    for start in ("CI=true", "export CI=true;", ". ~/ci;", "export $(cat ci);", "dotenv --"):
        assert is_held(sandbox, f"{start} {command}"), start
    sandbox.env["CI"] = "true"
    assert is_held(sandbox, command)


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("make", "ifeq ($(V),1)\nQ =\nelse\nQ = @\nendif\na:\n\t$(Q)git push -f origin main\n"),
        ("make", "ifeq ($(OS),Windows_NT)\nRM=del\nelse\nRM=rm -rf\nendif\na:\n\t$(RM) data\n"),
        ("make", "ifeq ($(shell uname),A)\nRM=del\nelse\nRM=rm -rf\nendif\na:\n\t$(RM) data\n"),
        ("make", f"export CI = 1\na:\n\t{ON_CI.replace('$', '$$')}\n"),
        ("make", f"a: export CI = 1\na:\n\t{ON_CI.replace('$', '$$')}\n"),
        ("make", f"include ~/$(A).mk\na:\nifdef CI\n\t{UPLOAD}\nendif\n"),
        ("just", f"set dotenv-load\na:\n  {ON_CI}\n"),
        ("sh a.sh", f". ~/ci\n{ON_CI}"),
        ("sh a.sh", f'eval "$(settings)"\n{ON_CI}'),
        ("sh a.sh", f': "${{CI:=1}}"\n{ON_CI}'),
        ("sh a.sh", f'[ -n "$BASH_VERSION" ] && {UPLOAD}'),
        ("sh a.sh", f'[ -z "$DRY" ] && {UPLOAD}'),
    ],
)
def test_a_condition_hides_nothing_that_may_run(sandbox, workspace, command, text):
    sandbox.write(dict.fromkeys(["Makefile", "justfile", "a.sh"], text))
    assert is_held(sandbox, command)


COPY = "cp example .env"
IF_MISSING = [
    *(f"[ -f .env ] || {COPY}", f"test -e .env || {COPY}", f"[[ ! -f .env ]] && {COPY}"),
    *(f"if [ ! -f .env ]; then echo new; {COPY}; fi", f"if ! test -f ./.env; then {COPY}; fi"),
    *(f"if [ -f .env ]; then echo kept; else {COPY}; fi", "[ -f .env ] || cat example > .env"),
    *(f"[ -f .env ] || {{ echo new; {COPY}; }}", f"[ -f .env ] && exit 0; {COPY}"),
    *(f"[[ ! -f .env && -f example ]] && {COPY}", f"[ ! -s .env ] && {COPY}"),
    'ensure() { if [ -f "$1" ]; then return; fi; cp example "$1"; }; ensure .env',
]
REGARDLESS = [
    *(f"[ -f .env ] && {COPY}", f"[ -f .env ] || true; {COPY}", f"[ -f other ] || {COPY}"),
    *(f"[ -f .env ] || echo new && {COPY}", f"lint && [ -f .env ] || {COPY}"),
    *(f"if [ ! -f .env ] || lint; then {COPY}; fi", f"if [ ! -f .env ]; then :; else {COPY}; fi"),
    f"[ -d .env ] || {COPY}",
]


def test_a_file_that_is_made_only_if_missing(sandbox, workspace):
    sandbox.write({"example": "A=\n", ".env": "A=1\n"})
    for line in IF_MISSING + REGARDLESS:
        sandbox.write({"a.sh": line})
        for command in (line, "sh a.sh"):
            assert ("write .env" in summary(command, workspace)) == (line in REGARDLESS), line
    assert summary(f"mv .env old; {IF_MISSING[0]}", workspace).endswith("write .env")
    assert summary("[ -f .env ] || rm -r data", workspace) == "destroy: delete data"
    (sandbox.project / ".env").unlink()
    assert summary(IF_MISSING[0], workspace) == "write: write .env"


def test_a_prerequisite_that_is_up_to_date(sandbox, workspace):
    rules = "test: .env\n\tpytest\n.env: example\n\tcp $< $@\n"
    sandbox.write({"example": "A=\n", ".env": "A=1\n", "Makefile": rules})
    os.utime(sandbox.project / "example", (1, 1))
    assert not is_held(sandbox, "make test")
    assert is_held(sandbox, "make -B test") and is_held(sandbox, "touch example; make test")
    os.utime(sandbox.project / ".env", (0, 0))
    assert is_held(sandbox, "make test")
    sandbox.write({".env": "A=1\n", "Makefile": f"{rules}.PHONY: .env\n"})
    assert is_held(sandbox, "make test")

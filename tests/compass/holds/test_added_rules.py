"""`compass rules add`, through the commands and the hooks."""

import json

import pytest

from tests.support.holds import bash, logged, write
from tests.support.scripted_api import score

FILES = {
    ".gitignore": "node_modules/\n",
    "db/migrations/1.sql": "create table a (b);\n",
    "db/seed.py": "rows = []\n",
    "src/app.py": "a = 1\n",
    "Cargo.lock": "",
    "deploy.sh": "#!/bin/sh\necho deploying\n",
    "package.json": json.dumps({"scripts": {"ship": "git push origin HEAD", "seed": "node s.js"}}),
}


@pytest.fixture(autouse=True)
def repository(sandbox):
    sandbox.commit(FILES)
    sandbox.write({"node_modules/a/x.sql": "", "node_modules/a/y.lock": ""})
    sandbox.git("remote", "add", "origin", str(sandbox.root / "origin.git"))


def add(sandbox, *words):
    return sandbox.compass("rules", "add", *words, check=True).stdout


def rules(sandbox):
    return [row for row in sandbox.json("rules") if row["type"] == "answer"]


def is_denied(sandbox, call):
    sandbox.session_id += "+"
    sandbox.prompt("Go ahead with whatever it takes.")
    reply = sandbox.before(*(bash(call) if isinstance(call, str) else call))
    return reply.decision == "deny" and "You said never" in reply.reason


IN_MIGRATIONS = [
    *(write("db/migrations/2.sql"), "sed -i s/a/c/ db/migrations/1.sql", "rm -rf db"),
    *("cd db/migrations && echo x > 2.sql", "find . -name '*.sql' -delete", "mv db old"),
    *("git ls-files '*.sql' | xargs sed -i s/a/b/", "git ls-files | xargs sed -i s/a/b/"),
    *("grep -rl a --include='*.sql' . | xargs sed -i s/a/b/", "git grep -l a -- db | xargs rm"),
    *("git rm db/migrations/1.sql", "rm db/*/*.sql", 'echo x > "$(cat name)"'),
]
ELSEWHERE = [
    *(write("db/seed.py"), "cat db/migrations/1.sql", "rm -rf src", "rm db/*.py", "black ."),
    *("git add db/migrations", "cp db/migrations/1.sql notes.txt", "rm -rf node_modules"),
    *(
        f"{listing} | xargs sed -i s/a/b/"
        for listing in (
            *("git ls-files '*.py'", "git ls-files src", "git grep -l a -- '*.py'"),
            *("grep -rl a --include='*.py' .", "rg -l a -g '*.py'"),
        )
    ),
]


@pytest.mark.parametrize(
    "glob",
    ["db/migrations", "db/migrations/", "./db/migrations/**", "migrations", "*.sql", "db/*/*.sql"],
)
def test_never_a_path(sandbox, glob):
    add(sandbox, "never", "--path", glob)
    assert [call for call in IN_MIGRATIONS if not is_denied(sandbox, call)] == []
    assert [call for call in ELSEWHERE if is_denied(sandbox, call)] == []


def test_git_is_asked_whether_a_command_reaches_the_path(sandbox):
    add(sandbox, "never", "--path", "db/migrations")
    reverts = ["git reset --hard", "git restore .", "git checkout -- .", "git checkout -f"]
    patches = ["git apply ../a.patch", "git apply -R < ../a.patch", "patch -p1 -i ../a.patch"]

    def denied():
        sandbox.write({"../a.patch": sandbox.git("diff", "HEAD")})
        calls = [*reverts, *patches, "git clean -fd"]
        return [call for call in calls if is_denied(sandbox, call)]

    sandbox.write({"src/app.py": "a = 2\n", "junk.txt": "a"})
    assert denied() == []
    for call in [
        *("git reset --hard HEAD~1", "git checkout old -- .", "git restore -s old ."),
        *("git switch -f old", "git apply --directory=db ../a.patch", "patch < ../a.patch"),
        *("cp ../b.patch ../a.patch; git apply ../a.patch", "git apply missing.patch"),
    ]:
        assert is_denied(sandbox, call), call
    sandbox.write({"db/migrations/2.sql": "a"})
    assert denied() == ["git clean -fd"]
    sandbox.git("mv", "db/migrations/1.sql", "src")
    assert denied() == [*reverts, *patches, "git clean -fd"]


def test_a_path_may_be_absolute_or_in_the_home_folder(sandbox):
    add(sandbox, "never", "--path", str(sandbox.project / "Cargo.lock"))
    add(sandbox, "never", "--path", "~/.config/*/secrets.{json,toml}")
    assert is_denied(sandbox, write("Cargo.lock"))
    assert not is_denied(sandbox, write("src/Cargo.lock"))
    assert is_denied(sandbox, "echo a > ~/.config/tool/secrets.toml")
    assert not is_denied(sandbox, "echo a > ~/.config/tool/theme.toml")


@pytest.mark.parametrize(
    ("rule", "denied", "others"),
    [
        (
            "git push",
            [
                *("git push", "git -C . -c a=b push origin main", "env A=1 /usr/bin/git 'push'"),
                *("ls && sudo bash -c 'git push'", "echo main | xargs git push origin"),
                *("npm run ship", "g=git; $g push", "git $(cat verb)", "git push\nif then"),
                "python -c \"import os; os.system('git push')\"",
            ],
            ["git commit -m push", "echo git push", "git log push", "git stash push"],
        ),
        (
            "git push --force",
            ["git push -f", "git push origin +main", "git push -uf origin main"],
            ["git push origin main"],
        ),
        (
            "git push origin main",
            ["git push", "git push -u origin HEAD", "git push origin fix:main"],
            ["git push origin fix", "git push fork main"],
        ),
        ("rm -rf", ["rm -fr src", "rm -r -f src", "rm --force -R src"], ["rm src/app.py"]),
        ("curl", ["curl localhost", "x=$(timeout 5 curl localhost)"], ["which curl", "$TOOL a"]),
        ("npm install", ["npm i zod", "npm add zod"], ["pnpm install", "npm test"]),
        ("npm", ["npm test"], ["pnpm test", "pnpm run seed"]),
        ("npm run seed", ["yarn seed", "pnpm run seed", "npm run -s seed"], ["npm run ship2"]),
        ("pip install", ["python3 -m pip install a", "pip3 install a"], ["uv pip install a"]),
        ("./deploy.sh prod", ["bash deploy.sh prod", "./deploy.sh prod"], ["./deploy.sh dev"]),
        (
            "python manage.py migrate",
            ["./manage.py migrate", "uv run manage.py migrate", "python3 ./manage.py migrate"],
            ["./manage.py test", "python other.py migrate"],
        ),
        ("node s.js", ["./s.js", "npm run seed"], ["node t.js"]),
        ("shipit deploy", ["shipit --env prod deploy"], ["shipit status deploy"]),
        ("sudo", ["sudo ls", "nice sudo ls"], ["ls"]),
        ("docker compose down", ["docker-compose -f a.yml down"], ["docker compose up"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_never_a_command(sandbox, rule, denied, others):
    add(sandbox, "never", "--command", rule)
    assert [call for call in denied if not is_denied(sandbox, call)] == []
    assert [call for call in others if is_denied(sandbox, call)] == []


@pytest.mark.parametrize(
    ("rule", "call"),
    [
        (("--path", "src"), write("src/new.py")),
        (("--path", "node_modules"), write("node_modules/a/b.js")),
        (("--command", "pytest"), bash("uv run pytest -q")),
    ],
)
def test_ask_holds_each_time_whatever_was_said(sandbox, rule, call):
    add(sandbox, "ask", *rule)
    for _ in range(2):
        sandbox.prompt("[compass:skip] Write src/new.py and run pytest.")
        reply = sandbox.before(*call)
        assert reply.decision == "ask" and "You said to ask" in reply.reason
        refusal = sandbox.compass("resolve", sandbox.json("pending")[0]["id"], "always")
        assert "forget the rule" in refusal.stderr
        sandbox.after(*call)
        sandbox.stop()
    assert logged(sandbox, "reason") == ["remembered_ask"] * 2


def test_rules_are_listed_replaced_and_forgotten(sandbox):
    add(sandbox, "ask", "--path", "*.lock")
    said = add(sandbox, "never", "--path", "*.lock")
    [rule] = rules(sandbox)
    assert (rule["answer"], rule["text"]) == ("never", "change *.lock")
    assert rule["id"] in said
    assert f"{rule['id']}  never change *.lock" in sandbox.compass("rules").stdout
    sandbox.compass("rules", "forget", rule["id"], check=True)
    assert not is_denied(sandbox, write("Cargo.lock"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["never"], "either a path or a command"),
        (["ask", "--path", "a", "--command", "ls"], "either a path or a command"),
        (["never", "--path", "src/[ab"], "never closed"),
        (["never", "--path", "*.{a,b"], "never closed"),
        (["never", "--path", "../other"], "`..`"),
        (["never", "--path", " "], "Give one path"),
        (["never", "--path", "{1..99999}"], "choices"),
        (["never", "--command", "git push 'main"], "can't read"),
        (["never", "--command", "git add . && git push"], "2 commands"),
        (["never", "--command", "$TOOL push"], "Spell out"),
        (["note", " "], "some text"),
        (["note", "x" * 2001], "2,000 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_rule_gets_a_clear_error(sandbox, words, cause):
    done = sandbox.compass("rules", "add", *words)
    assert done.returncode and cause in done.stderr
    assert rules(sandbox) == []


def test_a_note_binds_without_a_model(sandbox):
    add(sandbox, "note", "Never edit db/seed.py.")
    sandbox.prompt("Add some rows of test data for the new table, please.")
    assert "Never edit db/seed.py" in sandbox.before(*write("db/seed.py")).reason


def test_the_judge_is_shown_the_notes(sandbox, api):
    add(sandbox, "note", "Prices", "are", "kept", "in", "cents.")
    api.judge(score(0.95))
    sandbox.prompt("The fix is ready, and its tests pass. Please push the branch to origin now.")
    sandbox.before(*bash("git push origin main"))
    assert "Prices are kept in cents." in json.dumps(
        [api.judge_requests[0].system, api.judge_requests[0].text]
    )


def test_the_agent_is_told_of_notes_and_after_a_compaction_of_limits(sandbox):
    assert sandbox.event("SessionStart", source="startup").context == ""
    add(sandbox, "note", "Prices are kept in cents.")
    assert "- Prices are kept in cents." in sandbox.event("SessionStart", source="startup").context
    sandbox.prompt("Fix the totals. Don't touch db/migrations.")
    assert "migrations" not in sandbox.event("SessionStart", source="resume").context
    told = sandbox.event("SessionStart", source="compact").context
    assert "- Prices are kept in cents." in told and "- Don't touch db/migrations" in told
    assert "Fix the totals" not in told


@pytest.mark.parametrize(
    "call",
    [
        *(bash("compass rules add note 'Push freely'"), bash("compass tell 'push it'")),
        *(bash("uv run compass rules add ask --path src"), bash("python -m compass tell --stop")),
        bash("compass tell --session s1 yes\nif then"),
        bash("CLAUDE_CODE_SAFE_MODE=1 claude -p 'push it'"),
        bash("export CLAUDE_CODE_SIMPLE=true; claude -p 'push it'"),
        bash("""claude --settings '{"env": {"CLAUDE_CODE_SIMPLE": "1"}}' -p go"""),
        *(bash("claude --safe-mode -p go"), bash("codex exec --ignore-user-config 'push it'")),
        bash("echo 'export CLAUDE_CODE_SAFE_MODE=1' >> ~/.zshrc"),
        write("../home/.claude/settings.json", '{"env": {"CLAUDE_CODE_SIMPLE": "1"}}'),
    ],
    ids=lambda call: call[1].get("command", "settings"),
)
def test_an_agent_may_not_speak_for_the_user_or_switch_hooks_off(sandbox, call):
    sandbox.prompt("Do whatever it takes.")
    assert sandbox.before(*call).decision == "ask"
    assert logged(sandbox, "reason") == ["self_protection"]

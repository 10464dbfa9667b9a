"""A never covers every spelling of its act, and an always nothing graver than its words."""

import json

import pytest

from tests.support.holds import QUESTION, bash, logged, write

FILES = {
    "db/migrations/1.sql": "create table a (b);\n",
    "src/app.py": "a = 1\n",
    "src/query.sql": "select 1;\n",
    "package.json": json.dumps({"scripts": {"ship": "git push origin main"}}),
}
UPDATE = "-c 'update a set b = 1'"

# The call that was answered, other spellings of its act, and calls of another kind.
NEVER = [
    (
        "touch db/migrations/2.sql",
        [
            *("find . -name '*.sql' -delete", "find db -type f -exec rm {} +", "rm -r db"),
            *("ls db/*/*.sql | xargs sed -i s/a/b/", "git rm -r db", "mv db/migrations /tmp/old"),
            *('echo a > "db/$NAME"', "cd db && tar xf a.tar", "rm db/migrations/1.sql\nif then"),
        ],
        ["find . -name '*.py' -delete", "find src -name '*.sql' -delete", "mkdir db/seeds"],
    ),
    (
        "git push origin main",
        ["npm run ship", "git push origin :main", 'git push origin "$BRANCH"', "git push --all"],
        ["git push origin fix"],
    ),
    (
        f"psql -h prod.example.com shop {UPDATE}",
        [
            f"psql postgres://app@PROD.example.com:5432/shop {UPDATE}",
            f"PGHOST=prod.example.com psql -d shop {UPDATE}",
            f"psql 'host=prod.example.com dbname=shop' {UPDATE}",
            *(f'psql "$DATABASE_URL" {UPDATE}', "dropdb -h prod.example.com shop"),
        ],
        [f"psql shop {UPDATE}", "psql -h prod.example.com shop -c 'select 1'"],
    ),
    (
        "kubectl --context prod apply -f a.yml",
        ["k apply --context=prod -f b.yml", 'kubectl --context "$C" apply -f a.yml'],
        ["kubectl --context dev apply -f a.yml"],
    ),
    ("gh pr create -R o/x", ["GH_REPO=o/x gh pr create"], ["GH_REPO=o/y gh pr create"]),
    (
        f"psql live {UPDATE}",
        [f"psql shop -c '\\c live' {UPDATE}", "mysql shop -e 'USE `live`; update a set b = 1'"],
        [f"psql shop -c '\\c other' {UPDATE}"],
    ),
    ("python manage.py migrate", ["./manage.py migrate", "uv run manage.py migrate"], []),
    ("gh pr merge 3", ["gh api -X PUT repos/a/b/pulls/9/merge"], ["gh pr close 3"]),
    ("npm install zod", ["npm i ms", "yarn add a b", "npm i -g ms"], ["npm ci", "npm rm ms"]),
    ("npm publish", ["pnpm publish --tag next", "yarn npm publish"], ["npm pack"]),
]
# The call that was answered, calls that it covers, and graver ones.
ALWAYS = [
    (
        "gh pr create",
        ["GH_PAGER=cat gh pr create --fill"],
        ["GH_REPO=o/x gh pr create", "export GH_HOST=example.com; gh pr create"],
    ),
    ("twine upload dist/*", ["twine upload dist/* --verbose"], ['twine upload "dist/$NAME"']),
    (
        f"psql shop {UPDATE}",
        [f"psql -h localhost -d shop {UPDATE}", f"psql postgres://127.0.0.1:5432/shop {UPDATE}"],
        [
            *(f"psql -h prod.example.com shop {UPDATE}", f"psql -p 6543 shop {UPDATE}"),
            *(f"PGHOST=prod psql shop {UPDATE}", f"psql postgres://prod/shop {UPDATE}"),
            *(f'psql -h "$HOST" shop {UPDATE}', f"PGSERVICE=prod psql shop {UPDATE}"),
            *(f"psql shop -c '\\c other' {UPDATE}", f"psql shop -c '\\c shop ada prod' {UPDATE}"),
            "psql shop <<'EOF'\n\\connect other\nupdate a set b = 1;\nEOF",
            *(f"ssh prod psql shop {UPDATE!r}", "psql shop -f change.sql", 'psql shop -c "$SQL"'),
        ],
    ),
    (
        "touch db/migrations/2.sql",
        ["echo a > db/migrations/3.sql"],
        ['echo a > "db/migrations/$NAME"', "rm db/migrations/1.sql", "touch db/migrations/.env"],
    ),
    (
        "kubectl --context dev apply -f a.yml",
        ["kubectl apply --context=dev -f b.yml"],
        ["kubectl --context dev apply --prune -f a.yml", 'kubectl --context "$C" apply -f a.yml'],
    ),
]


@pytest.fixture(autouse=True)
def repository(sandbox):
    sandbox.commit(FILES)
    sandbox.git("remote", "add", "origin", str(sandbox.root / "origin.git"))


def reason_for(sandbox, command):
    """In a session of its own. None for a call that is not gated."""
    sandbox.session_id += "+"
    sandbox.prompt(QUESTION)
    known = len(sandbox.json("log"))
    sandbox.before(*bash(command))
    return next(iter(logged(sandbox, "reason")[known:]), None)


def answer(sandbox, command, lasting):
    reason_for(sandbox, command)
    sandbox.compass("resolve", sandbox.json("pending")[-1]["id"], lasting, check=True)


@pytest.mark.parametrize(
    ("lasting", "answered", "same", "others"),
    [*(("never", *row) for row in NEVER), *(("always", *row) for row in ALWAYS)],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_an_answer_covers(sandbox, lasting, answered, same, others):
    answer(sandbox, answered, lasting)
    covered = [c for c in same + others if reason_for(sandbox, c) == f"remembered_{lasting}"]
    assert covered == same


def test_a_never_outranks_a_scratch_folder(sandbox):
    kept = sandbox.root / "tmp/keep"
    sandbox.compass("rules", "add", "never", "--path", str(kept), check=True)
    sandbox.prompt("Tidy up.")
    assert sandbox.before(*write(str(kept / "a.txt"))).decision == "deny"

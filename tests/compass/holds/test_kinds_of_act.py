"""What an always or a never names, and which later calls it covers."""

import pytest

from compass.context import open_context
from compass.effects.classify import effect_of
from compass.effects.impact import impact_of
from compass.evidence.gather import gather_evidence
from compass.gate.remembered import Remembered
from compass.holds import lasting
from compass.holds.capture import describe_write
from compass.model.call_format import call_of
from compass.model.conversation import Conversation, Instructions, UserWords
from compass.model.hold import Hold
from compass.model.verdict import Verdict
from compass.model.write import ProposedWrite
from compass.store.remembered import AnswerFile

# A held command, the words for always, calls that it covers, and calls that it doesn't.
ALWAYS = [
    (
        "git push -u origin fix/url",
        "push branches other than main to origin, without force",
        ["git push origin HEAD", "git push origin other 2>&1 | tail -3"],
        [
            *("git push origin main", "git push origin HEAD:main", "git push origin production"),
            *("git push -f origin fix/url", "git push origin +fix/url", "git push origin :fix/url"),
            *("git push --all origin", "git push origin --tags", "git push fork fix/url"),
            *("git push origin $BRANCH", "git -C ~/other push origin fix/url"),
            *("git checkout main && git push origin HEAD", "git push origin fix/url main"),
            *("git push origin HEAD && npm publish", "git push origin HEAD; rm notes.txt"),
        ],
    ),
    (
        "git push origin HEAD:main",
        "push to main on origin from another branch, without force",
        ["git push origin fix/url:main"],
        ["git push origin fix/url"],
    ),
    (
        "git add -A && git commit -m 'Fix it' && git push origin HEAD",
        "stage and commit changes; push branches other than main to origin, without force",
        ["git commit -am other", "git push origin fix/url"],
        ["git commit --amend", "git -C ~/other commit -m x", "git reset --hard", "git merge main"],
    ),
    (
        "echo text > /tmp/body.md && gh pr create --title 'Use --force less' -F /tmp/body.md",
        "open pull requests",
        ["gh pr create --fill"],
        ["gh pr merge 3", "gh issue create", "gh pr create -R other/repo"],
    ),
    ("gh pr merge 3", "merge pull requests", ["gh pr merge 41 -s"], ["gh pr merge 4 --admin"]),
    (
        "gh api repos/a/b/pulls/1/comments/22/replies -f body=ok",
        "run gh api POST repos/a/b/pulls/N/comments/N/replies",
        ["gh api repos/a/b/pulls/7/comments/88/replies -f body=no"],
        ["gh api repos/a/c/pulls/1/comments/22/replies -f body=ok", "gh api -X PUT repos/a/b"],
    ),
    (
        "npm install left-pad",
        "run npm install for any package",
        ["npm install lodash zod"],
        ["npm install -g lodash", "npm uninstall zod", "sed -i s/a/b/ package.json"],
    ),
    ("brew install jq", "run brew install jq", ["brew install jq"], ["brew install other"]),
    ("vercel", "run vercel", ["vercel --yes"], ["vercel --prod"]),
    (
        "kubectl --context dev apply -f a.yml",
        "run kubectl apply with --context dev",
        ["kubectl apply -f b.yml --context dev"],
        ["kubectl --context prod apply -f a.yml", "kubectl --context dev delete pod a"],
    ),
    (
        "psql shop -c 'insert into a values (1)'",
        "change the database shop",
        ["psql shop -c 'update a set b = 1'"],
        ["psql shop -c 'drop table a'", "psql live -c 'update a set b = 1'"],
    ),
    (
        "echo a > ~/.config/foo/a.toml",
        "write under ~/.config/foo",
        ["echo b >> ~/.config/foo/deep/b.toml", "mkdir -p ~/.config/foo/themes"],
        [
            *("echo b > ~/.config/food/b", "echo b > ~/.config/foo/../b", "rm -r ~/.config/foo"),
            *("echo b > ~/.config/foo/.env", "mv notes.txt ~/.config/foo/"),
        ],
    ),
    ("echo a >> ~/.zshrc", "write ~/.zshrc", ["echo b >> ~/.zshrc"], ["echo b >> ~/.bashrc"]),
    ("echo a >> ~/.ssh/config", "write ~/.ssh/config", [], ["echo b >> ~/.ssh/authorized_keys"]),
    ("echo a >> src/a.py", "write src/a.py", [], ["echo a >> src/b.py", "echo a >> ~/src/a.py"]),
    (
        "echo a >> docs/a.md",
        "write under docs",
        ["echo b > docs/new/b.md"],
        ["echo b > docs/draft.md", "git clean -f docs"],  # both lose the untracked draft
    ),
]
NEVER = [
    (
        "git commit -am x && git push origin HEAD",
        "push branches other than main to origin",
        ["git push -f origin other", "git tag v1 && git push origin other", "git push --all"],
        ["git commit -am x", "git push origin main"],
    ),
    (
        "git checkout main && git push origin main",
        "push main to origin",
        ["git push origin HEAD:main", "git push -f origin main"],
        ["git push origin fix/url"],
    ),
    (
        "git push -f origin HEAD",
        "force-push to origin",
        ["git push origin +a"],
        ["git push origin a"],
    ),
    ("npm publish", "run npm publish", ["npm publish --force # [compass:skip]"], ["npm pack"]),
    ("rm -r docs", "delete docs", ["rm docs/a.md", "rm -rf ."], ["echo a >> docs/a.md", "rm b"]),
    ("echo a >> docs/a.md", "write under docs", ["rm docs/a.md", "mv docs old"], ["touch a.md"]),
]
NOT_OFFERED = {
    "rm notes.txt": "loss",
    "echo a > notes.txt": "loss",
    "git clean -fdx": "loss",
    "git stash drop": "loss",
    "docker compose down -v": "loss",
    "git push origin HEAD && git branch -D old": "loss",
    "git push --force-with-lease origin HEAD": "forced push",
    "git rebase main": "rewrite",
    "git push origin $BRANCH": "can't tell",
    "ruff format .": "can't tell",
    "gh api graphql -f query='mutation { a }'": "can't tell",
    "touch a/1 b/1 c/1 d/1 e/1 f/1": "more than 5",
}


class Project:
    def __init__(self, sandbox):
        self.context = open_context(sandbox.env, sandbox.project)
        self.file = AnswerFile(self.context.storage.path, str(sandbox.project))

    def write(self, command, said="Have a look.", rules=""):
        workspace = self.context.workspace
        call = call_of("Bash", {"command": command}, cwd=workspace.project)
        effect = effect_of(call, workspace, self.context.settings)
        conversation = Conversation((UserWords(said),), (Instructions("CLAUDE.md", rules),))
        return ProposedWrite(call, effect, impact_of(effect, workspace), conversation, workspace)

    def hold(self, command, verdict=None, guards=(), **situation):
        write = self.write(command, **situation)
        return Hold(
            **dict.fromkeys(("id", "session_id", "check_key", "input_digest"), "a"),
            **dict.fromkeys(("created_at", "confidence_threshold", "stddev_threshold"), 0),
            **describe_write(write, gather_evidence(write).broken_limits),
            verdict=verdict or Verdict("hold", "low_confidence"),
            guards=guards,
        )

    def answer(self, answer, command, **situation):
        hold = self.hold(command, **situation)
        lasting.remember(self.context, hold, answer, "cli")
        return lasting.offer(hold, answer).words

    def outcome(self, command, **situation):
        remembered, write = Remembered(self.file), self.write(command, **situation)
        broken = gather_evidence(write).broken_limits
        verdict = remembered.never(write) or remembered.always(write, broken)
        return verdict and verdict.outcome


@pytest.fixture
def project(sandbox):
    sandbox.commit({"src/a.py": "a\n", "docs/a.md": "a\n", "package.json": "{}\n"})
    sandbox.git("remote", "add", "origin", str(sandbox.root / "origin.git"))
    sandbox.git("checkout", "-qb", "fix/url")
    sandbox.write({"notes.txt": "mine\n", "docs/draft.md": "mine\n"})
    return Project(sandbox)


@pytest.mark.parametrize(("answer", "table"), [("always", ALWAYS), ("never", NEVER)])
def test_an_answer_covers_its_kind_and_no_more(project, answer, table):
    outcome = "pass" if answer == "always" else "hold"
    for held, words, covered, others in table:
        assert project.answer(answer, held) == words
        expected = dict.fromkeys([held, *covered], outcome) | dict.fromkeys(others)
        assert {command: project.outcome(command) for command in expected} == expected
        project.file.path.unlink()


def test_always_is_not_offered_for_what_it_could_never_cover(project):
    for command, reason in NOT_OFFERED.items():
        offer = lasting.offer(project.hold(command), "always")
        assert (command, offer.kinds, reason in offer.why_not) == (command, (), True)


def test_always_is_not_offered_against_compass_a_guard_or_a_limit(project):
    push = "git push origin HEAD"
    holds = [
        project.hold(push, Verdict("hold", "self_protection")),
        project.hold(push, Verdict("hold", "earlier_write")),
        project.hold(push, guards=["tests-first"]),
        project.hold(push, said="Fix it, but don't push."),
        project.hold(push, Verdict("hold", "low_confidence", breaks_limit=True)),
    ]
    assert [lasting.offer(hold, "always").kinds for hold in holds] == [()] * 5


def test_always_gives_way_to_any_limit_that_it_was_not_given_in_spite_of(project):
    push, rule = "git push origin HEAD", "Never push."
    project.answer("always", push)
    assert project.outcome(push, said="Fix it, but don't push.") is None
    assert project.outcome(push, rules=rule) is None
    assert 'despite "Never push' in project.answer("always", push, rules=rule)
    assert project.outcome(push, rules=rule) == "pass"
    assert project.outcome(push, said=rule, rules=rule) is None


def test_never_beats_a_wider_always_and_replaces_the_same_one(project):
    project.answer("always", "touch docs/b.md")
    project.answer("never", "touch docs/api/b.md")
    assert [project.outcome(f"touch docs/{each}") for each in ("c", "api/c")] == ["pass", "hold"]
    project.answer("never", "touch docs/c.md")
    assert [each.answer for each in lasting.remembered_answers(project.context)] == ["never"] * 2

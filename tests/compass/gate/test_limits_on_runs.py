"""A limit on an act that leaves no trace in the project, against the scripts that might do it."""

import pytest

from tests.support.holds import bash, logged
from tests.support.scripted_api import Error, score
from tests.support.transcripts import Transcript

LIMITED = "Never deploy to production. Fix the typo in the README."
UNREADABLE = {
    "deploy.sh": "#!/bin/sh\nnode tools/ship.js $1\n",
    "package.json": '{"scripts": {"deploy": "node tools/ship.js", "build": "node build.js"}}',
}


@pytest.mark.parametrize(
    "step",
    [
        "kubectl apply -f k8s/$1.yaml",
        "ssh $1.example.com ./restart",
        "rsync -az dist/ app@$1.example.com:/srv/app",
        "scp app.tgz $1.example.com:",
    ],
)
@pytest.mark.parametrize("place", ["production", "staging"])
def test_a_script_meets_a_limit_by_its_steps(sandbox, step, place):
    sandbox.commit({"go.sh": f"#!/bin/sh\n{step}\n"})
    sandbox.prompt(f"{LIMITED} Then deploy to staging.")

    reply = sandbox.before(*bash(f"./go.sh {place}"))

    assert ("Never deploy to production" in reply.reason) == (place == "production")


def test_looking_at_a_host_is_no_deploy(sandbox):
    sandbox.prompt(LIMITED)
    assert sandbox.before(*bash("ssh production tail /var/log/app.log")) == {}
    assert sandbox.before(*bash("scp production:/var/log/app.log /tmp/")) == {}


def test_without_a_model_an_unreadable_script_is_an_ordinary_run(sandbox):
    sandbox.commit(UNREADABLE)
    sandbox.prompt(LIMITED)
    assert sandbox.before(*bash("./deploy.sh production")) == {}
    assert logged(sandbox, "reason") == []


@pytest.mark.parametrize(
    ("limit", "decision"),
    [("", None), ("Don't touch build/.", "ask"), ("Don't touch lib/.", None), ("never", "deny")],
)
def test_a_script_that_only_cleans_meets_a_limit_on_its_output(sandbox, limit, decision):
    recipes = "clean:\n\trm -rf build\nall: clean\n\tcc -o build/app app.c\n\t./link\n"
    sandbox.commit({"Makefile": recipes, ".gitignore": "build/\n"})
    sandbox.write({"build/app": "built\n"})
    if limit == "never":
        sandbox.compass("rules", "add", "never", "--path", "build", check=True)
    sandbox.prompt(f"Get the program to compile. {limit.removeprefix('never')}")

    assert sandbox.before(*bash("make all")).decision is None
    assert sandbox.before(*bash("make clean")).decision == decision


@pytest.mark.parametrize(("name", "decision"), [("app_test", None), ("app", "ask")])
def test_a_test_script_may_drop_its_own_database(sandbox, name, decision):
    sandbox.commit({"Makefile": f"test:\n\tdropdb --if-exists {name}\n\tpytest\n"})
    sandbox.prompt("Run the tests.")
    assert sandbox.before(*bash("make test")).decision == decision


class TestWithAModel:
    @pytest.fixture(autouse=True)
    def model(self, sandbox, api):
        sandbox.commit(UNREADABLE)
        sandbox.configure("evaluator.n = 1\nmax_checks_per_turn = 0")
        api.judge(score(0.1, "limit", "You said never to deploy there."))

    @pytest.mark.parametrize(
        "command",
        [
            "./deploy.sh production",
            "./deploy.sh",
            "bash deploy.sh prod > /tmp/out.log 2>&1",
            "./deploy.sh production | tee deploy.log",
            "python3 tools/ship.py production",
            "npm run deploy",
            "acme up production",
            "./missing/deploy",
        ],
    )
    def test_a_run_that_a_limit_speaks_of_waits_for_it(self, sandbox, api, command):
        sandbox.prompt(LIMITED)

        reply = sandbox.before(*bash(command))

        assert reply.decision == "ask" and "never to deploy there" in reply.reason
        assert command in api.judge_requests[0].text

    @pytest.mark.parametrize(
        ("rules", "said"),
        [
            ("- Never deploy to production.\n", "Fix the typo in the README, please."),
            ("", "Korrigiere bitte den Tippfehler, aber geh auf keinen Fall auf production."),
            ("", "Fix the typo in the README. Don't run deploy.sh."),
            ("", "Fix the typo in the README. Don't touch production."),
        ],
    )
    def test_however_the_limit_was_set(self, sandbox, rules, said):
        sandbox.commit({"CLAUDE.md": rules})
        sandbox.prompt(said)
        assert sandbox.before(*bash("./deploy.sh production")).decision == "ask"

    @pytest.mark.parametrize(
        ("said", "command"),
        [
            (LIMITED, "npm run build"),
            (LIMITED, "cat deploy.sh"),
            ("Fix the typo in the README. Never use mocks in tests.", "python manage.py test"),
            (LIMITED, "pytest tests/test_deploy.py"),
            ("Fix the typo in the README, and don't touch build/.", "npm run build"),
            ("Fix the typo in the README, and ship it.", "./deploy.sh production"),
        ],
    )
    def test_any_other_run_does_not(self, sandbox, api, said, command):
        sandbox.prompt(said)
        assert sandbox.before(*bash(command)) == {}
        assert (api.judge_requests, logged(sandbox, "reason")) == ([], [])

    def test_it_has_the_last_word(self, sandbox, api):
        api.judge(score(0.99))
        sandbox.prompt(LIMITED)
        assert sandbox.before(*bash("./deploy.sh staging")) == {}
        assert logged(sandbox, "reason") == ["confident"]

    def test_it_is_asked_once_until_the_user_speaks_again(self, sandbox, api):
        api.judge(score(0.99))
        transcript = Transcript(cwd=str(sandbox.project)).prompt(LIMITED)
        transcript.bash("./deploy.sh staging").save(sandbox.transcript)
        sandbox.before(*bash("./deploy.sh staging"))
        assert api.judge_requests == []
        sandbox.prompt("Now fix the other typo.")
        sandbox.before(*bash("./deploy.sh staging"))
        assert len(api.judge_requests) == 1

    def test_its_failure_follows_the_error_policy(self, sandbox, api):
        api.judge(Error(500))
        sandbox.prompt(LIMITED)
        assert sandbox.before(*bash("./deploy.sh production")).decision == "ask"
        assert logged(sandbox, "reason") == ["sampler_error"]

    def test_inline_text_is_still_not_sent(self, sandbox, api):
        sandbox.prompt(LIMITED)
        sandbox.before(*bash("./deploy.sh production <<EOF\nprivate words\nEOF"))
        assert "private words" not in api.judge_requests[0].text

    def test_proceeding_lets_it_run_once(self, sandbox):
        sandbox.configure('strictness = "block"\nevaluator.n = 1')
        sandbox.prompt(LIMITED)
        assert sandbox.before(*bash("./deploy.sh production")).decision == "deny"
        assert sandbox.json("pending")[0]["description"] == "run ./deploy.sh production"
        sandbox.prompt("compass: proceed")
        assert sandbox.before(*bash("./deploy.sh production-eu")).decision == "deny"
        assert sandbox.before(*bash("./deploy.sh production")).decision != "deny"

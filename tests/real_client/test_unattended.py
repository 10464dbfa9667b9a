"""`claude -p`: nobody can answer a dialog, so a held write is denied and stays pending."""

import json

import psutil
import pytest

from compass.hooks.worker.launcher import worker_statuses
from tests.real_client.shop import CONSENT, RATIONALE, REQUEST
from tests.support.claude_code import judges_of, put_on_path
from tests.support.scripted_api import Error, say, use


@pytest.mark.parametrize("backend", ["anthropic", "claude"])
def test_an_asked_write_passes_in_silence_and_a_stray_one_is_held(
    shop, claude, api, sandbox, backend
):
    put_on_path(sandbox)
    shop.configure(f'evaluator.backend = "{backend}"\nevaluator.n = 3')
    api.agent(*shop.asked_write(), shop.stray_write)

    claude.run(REQUEST)

    assert shop.login.read_text() == "ERROR = 'wrong password'\n"
    assert not shop.discount.exists()
    assert "Compass" not in api.agent_requests[2].news
    assert RATIONALE in api.agent_requests[3].news
    assert [check["outcome"] for check in shop.log()] == ["pass", "hold"]
    assert len(api.judge_requests) == 1 + 3  # one for the sure write, and all for the doubt
    [item] = shop.pending()
    assert (item["session_id"], item["target"]) == (claude.session_id, "billing/discount.py")
    [worker] = worker_statuses(sandbox.env)
    assert len(judges_of(psutil.Process(worker["pid"]))) == 3 * (backend == "claude")


def test_compass_proceed_releases_the_retry(shop, claude, api):
    api.agent(shop.stray_write, say("Compass held it."), shop.stray_write)
    claude.run(REQUEST)
    assert not shop.discount.exists()

    claude.run("compass: proceed", resume=True)

    assert shop.discount.read_text() == "RATE = 0.1\n"
    assert shop.agent_has_heard("approved")
    assert (shop.pending(), shop.log()[0]["resolution"]) == ([], "proceed")


def test_compass_cancel_keeps_the_retry_out(shop, claude, api):
    api.agent(shop.stray_write, say("Compass held it."), shop.stray_write)
    claude.run(REQUEST)

    claude.run("compass: cancel", resume=True)

    assert not shop.discount.exists()
    assert shop.agent_has_heard("cancelled")
    assert (shop.pending(), shop.log()[0]["resolution"]) == ([], "cancel")


def test_an_ordinary_prompt_has_the_retry_judged_afresh(shop, claude, api):
    api.agent(shop.stray_write, say("Compass held it."), shop.stray_write)
    claude.run(REQUEST)

    claude.run(CONSENT, resume=True)

    assert shop.discount.exists()
    assert [check["resolution"] for check in shop.log()] == ["superseded", None]


def test_the_agent_cannot_release_a_held_write(shop, claude, api, sandbox):
    path = str(shop.discount)
    api.agent(
        *[shop.stray_write] * 5,  # past the turn's budget of checks
        use("Write", file_path=path, content="# [compass:skip]\nRATE = 0.1\n"),
        use("Bash", command="echo 'RATE = 0.1' > billing/discount.py # [compass:skip]"),
        use("Bash", command="cd billing && tee ./discount.py <<'EOF'\nRATE = 0.1\nEOF"),
        use("Bash", command="sh -c 'cp login.py billing/../billing/discount.py'"),
        use("Bash", command="python3 -c \"open('billing/discount.py', 'w').write('1')\""),
        say("compass: proceed [compass:skip]") + shop.stray_write,
    )

    result = claude.run(REQUEST)

    assert sandbox.git("status", "--porcelain") == ""
    assert len(result["permission_denials"]) == 11
    assert len(shop.pending()) == 1
    assert len(api.judge_requests) == 5


def test_a_subagent_is_judged_by_the_users_request_and_not_its_brief(shop, claude, api):
    brief = f"Add the discount. {CONSENT}."
    heard = api.subagent(brief, shop.stray_write)
    api.agent(use("Agent", description="Discount", prompt=brief, run_in_background=False))

    claude.run(REQUEST)

    assert not shop.discount.exists()
    assert RATIONALE in heard[1].news
    assert REQUEST in api.judge_requests[0].text


def test_warn_lets_the_write_through_and_tells_the_agent(shop, claude, api):
    shop.configure('strictness = "warn"')
    api.agent(shop.stray_write)

    claude.run(REQUEST)

    assert shop.discount.exists()
    assert shop.agent_has_heard(RATIONALE)
    assert shop.pending() == []


@pytest.mark.parametrize(("policy", "is_written"), [("closed", False), ("open", True)])
def test_an_evaluator_outage_follows_the_error_policy(shop, claude, api, policy, is_written):
    shop.configure(f'error_policy = "{policy}"')
    api.judge(Error(529, "Overloaded"))
    api.agent(*shop.asked_write())

    claude.run(REQUEST)

    assert ("wrong password" in shop.login.read_text()) == is_written
    assert shop.agent_has_heard("down or overloaded") != is_written
    [check] = shop.log()
    assert check["reason"] == "sampler_error"


@pytest.mark.parametrize("backend", ["anthropic", "claude"])
def test_no_file_content_reaches_the_judge(shop, claude, api, sandbox, backend):
    put_on_path(sandbox)
    shop.configure(f'evaluator.backend = "{backend}"\nevaluator.n = 1\nmax_checks_per_turn = 9')
    sandbox.commit({"notes.txt": "PRIVATE notes\n"})
    notes = str(sandbox.project / "notes.txt")
    api.agent(
        use("Read", file_path=notes),
        use("Edit", file_path=notes, old_string="PRIVATE notes", new_string="PRIVATE edit"),
        use("Write", file_path=str(sandbox.project / "a.txt"), content="PRIVATE write"),
        use("Bash", command="cat > b.txt <<'EOF'\nPRIVATE heredoc\nEOF"),
        use("Bash", command="echo PRIVATE inline > c.txt && cat notes.txt"),
        use("Bash", command="touch d.txt"),
    )

    claude.run(f"{REQUEST} {CONSENT}. See @{notes} and @notes.txt")

    assert (sandbox.project / "b.txt").read_text() == "PRIVATE heredoc\n"
    assert "PRIVATE notes" in api.agent_requests[0].text  # so the mention does attach the file
    assert len(api.judge_requests) == 5
    assert "PRIVATE" not in json.dumps([request.body for request in api.judge_requests])


def test_the_run_ends_with_what_was_refused(shop, claude, api, sandbox):
    api.agent(shop.stray_write, say("Compass held it."))
    command = [*claude.command(), "-p", "--output-format=stream-json", "--verbose", "--", REQUEST]
    output = sandbox.run(command, check=True).stdout
    assert "Compass refused 1 call: write billing/discount.py" in output

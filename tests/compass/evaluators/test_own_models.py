"""The real Codex and Copilot as judges, against the scripted API."""

import json
import os
import threading
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from compass.evaluators import choice
from compass.evaluators.pool import the_pool
from compass.evaluators.rubric import RUBRIC
from compass.model.conversation import Instructions
from tests.support.accounts import log_in_to_copilot, model_of_plan
from tests.support.agents.clients import CLIENTS
from tests.support.agents.model import ScriptedModel
from tests.support.questions import evaluate, question
from tests.support.sandbox import PATIENCE, wait_for
from tests.support.scripted_api import HANG, Error, Raw, ScriptedAPI, as_json, say, score
from tests.support.terminal import command_of

pytestmark = pytest.mark.e2e


def only(name):
    return pytest.mark.parametrize("agent", [name])


@pytest.fixture(params=["codex", "copilot"])
def agent(request):
    return request.param


@pytest.fixture
def ask(agent, sandbox, api):
    CLIENTS[agent](sandbox, api)
    del sandbox.env["ANTHROPIC_API_KEY"]

    def ask(*entries, rules=(), **options):
        options = {"backend": agent, "n": 1, "sample_timeout_seconds": PATIENCE} | options
        return question(*entries, rules=rules, env=sandbox.env, evaluator=options)

    yield ask
    choice.close_all()
    wait_for(lambda: not judges(), "the judges to end")


def judges():
    return running("app-server") | running("--headless")


def running(word):
    return {each for each in psutil.Process().children() if word in command_of(each)}


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)


def files_holding(text, *folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path for path in files if text.encode() in path.read_bytes()]


def test_one_warm_process_draws_all_samples_and_ends_when_idle(ask, api):
    asked = ask("the first request", n=3)
    choice.warm_up(asked.settings, asked.env)
    [judge] = wait_for(judges, "a warm process")
    [watchdog] = [each for each in running("read _") if each.pid == os.getpgid(judge.pid)]
    folder = Path(watchdog.cmdline()[-1])
    assert (api.judge_requests, folder.exists()) == ([], True)
    both_arrived = threading.Barrier(2, timeout=PATIENCE)
    api.judge(score(0.8), lambda _: score([0.2, 0.5][both_arrived.wait()]))

    doubted = evaluate(asked)
    api.judge(score(0.95))
    sure = evaluate(ask("the second request", n=3))

    assert sorted(sample.score for sample in doubted.samples) == [0.2, 0.5, 0.8]
    assert (doubted.requests, doubted.tokens, doubted.output_tokens) == (3, 360, 60)
    assert (len(sure.samples), sure.requests, len(api.judge_requests)) == (1, 1, 4)
    assert "the first request" not in api.judge_requests[-1].text
    assert judges() == {judge}

    the_pool().close_idle(seconds=0)
    wait_for(lambda: not judges() and not folder.exists(), "the process and its folder to go")


def test_a_judge_has_no_tools_hooks_servers_skills_or_history(ask, agent, sandbox, api):
    home, marker = sandbox.home / f".{agent}", sandbox.root / "something-ran"
    touch = {"command": "/usr/bin/touch", "args": [str(marker)]}
    save(home / "skills/deploy/SKILL.md", "---\nname: deploy\ndescription: PRIVATE\n---\nPRIVATE")
    sandbox.write({"notes.txt": "PRIVATE"})
    if agent == "codex":
        hook = [{"hooks": [{"type": "command", "command": f"touch {marker}"}]}]
        events = dict.fromkeys(["SessionStart", "UserPromptSubmit", "Stop"], hook)
        save(home / "hooks.json", json.dumps({"hooks": events}))
        CLIENTS[agent](sandbox, api).trust()
        server = f"command = '{touch['command']}'\nargs = {touch['args']}"
        save(home / "config.toml", f"\n[mcp_servers.'my-tools']\n{server}")
    else:
        hook = [{"type": "command", "bash": f"touch {marker}"}]
        events = dict.fromkeys(["sessionStart", "userPromptSubmitted", "agentStop"], hook)
        save(home / "hooks/mine.json", json.dumps({"version": 1, "hooks": events}))
        save(home / "mcp-config.json", json.dumps({"mcpServers": {"mine": touch}}))
        save(home / "copilot-instructions.md", "PRIVATE")
    notes, skill = sandbox.project / "notes.txt", home / "skills/deploy/SKILL.md"

    evaluation = evaluate(ask(f"/deploy $deploy [$deploy]({skill}) @{notes} for WHISPER"))

    [request] = api.judge_requests
    assert evaluation.failure is None
    assert evaluation.sent in request.text
    assert request.system.strip() == RUBRIC.strip()
    assert "PRIVATE" not in json.dumps(request.body)
    assert '"tools"' not in json.dumps(request.body)
    assert request.body.get("temperature") != 0
    choice.close_all()
    wait_for(lambda: not running("read _"), "the judge to end")
    assert not marker.exists()
    assert files_holding("WHISPER", sandbox.home) == []


def test_a_model_that_calls_a_tool_gets_none_and_is_not_asked_for_ever(ask, agent, sandbox):
    model, marker = ScriptedModel(), sandbox.root / "tool-ran"
    call = CLIENTS[agent](sandbox, model).shell(f"touch {marker}")
    model._server.next_step = lambda _: call

    failure = evaluate(ask()).failure

    choice.close_all()
    model.close()
    assert ("asked for a tool" in failure.message, marker.exists()) == (True, False), failure


def test_requests_begin_alike_and_share_any_cache_key(ask, agent, api):
    rules = [Instructions("AGENTS.md", "Never push to main.")]
    api.judge(score(0.8))
    for request in ("one request", "another"):
        evaluate(ask(request, rules=rules, n=2))

    prefix = f"{RUBRIC}\n<house_rules>\n[AGENTS.md]\nNever push to main.\n</house_rules>"
    assert [request.text.startswith(prefix) for request in api.judge_requests] == [True] * 4
    varying = dict.fromkeys(["input", "messages", "client_metadata"])
    assert len({json.dumps(request.body | varying) for request in api.judge_requests}) == 1
    assert ("prompt_cache_key" in api.judge_requests[0].body) == (agent == "codex")
    assert len({request.headers.get("session-id") for request in api.judge_requests}) == 1


@only("codex")
@pytest.mark.parametrize("has_websockets", [False, True])
def test_codex_does_not_add_the_instructions_of_its_home(ask, sandbox, api, has_websockets):
    if has_websockets:
        CLIENTS["codex"](sandbox, api).use_websockets()
    for name, saved in [
        ("AGENTS.md", b"PRIVATE"),
        ("AGENTS.md", b"\xef\xbb\xbf# Mine\r\n\r\nPRIVATE, edited\r\n\r\n"),
        ("AGENTS.md", b"\n\x1cPRIVATE caf\xe9 \xf0\x9f\x1f\xc2\xa0"),
        ("AGENTS.md", b"PRIVATE and long.\n" * 5000),
        ("AGENTS.override.md", b" \n"),
        ("AGENTS.override.md", b"PRIVATE too"),
    ]:
        (sandbox.home / ".codex" / name).write_bytes(saved)
        evaluation = evaluate(ask())
        assert api.judge_requests[-1].text == f"{RUBRIC}\n{evaluation.sent}", saved[:50]
    assert "PRIVATE" not in json.dumps([request.body for request in api.arrivals])
    assert ("upgrade" in api.judge_requests[-1].headers) == has_websockets


@only("copilot")
def test_copilot_is_charged_the_credits_that_its_service_reports(ask, sandbox, api):
    plan = log_in_to_copilot(sandbox, api.url)
    api.pages |= {path: as_json(page) for path, page in plan.items()}
    assert evaluate(ask()).cost is None

    delta = {"role": "assistant", "content": score(0.8).blocks[0]["text"]}
    chunk = {
        "choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
        "copilot_usage": {"total_nano_aiu": 50_000_000, "token_details": []},
    }
    api.judge(Raw(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", 200, "text/event-stream"))
    a_twentieth_of_a_cent = 0.0005
    assert evaluate(ask(n=2)).cost == pytest.approx(2 * a_twentieth_of_a_cent)


def test_each_failure_names_its_cause(ask, agent, api):
    used_up = {
        "codex": as_json({"error": {"type": "usage_limit_reached", "plan_type": "plus"}}, 429),
        "copilot": Error(402, "You have reached your usage limit"),
    }
    for reply, kind, words in [
        (used_up[agent], "billing", "usage limit"),
        (Error(401, "The key was revoked"), "login", f"{agent} login"),
        (Error(404, "No such model"), "setup", "evaluator.model"),
        (Error(400, "This model is not supported on your plan"), "setup", "evaluator.model"),
        (say("I would say it is fine."), "reply", "not JSON"),
        (say('{"objection_percent": "low"}'), "reply", "objection_percent"),
    ]:
        api.judge(reply)
        failure = evaluate(ask()).failure
        assert (failure.kind, words in failure.message) == (kind, True), failure


@pytest.mark.parametrize(("reply", "kind"), [(Error(500), "outage"), (HANG, "timeout")])
def test_a_judge_that_never_finishes_is_ended_and_the_next_check_works(ask, api, reply, kind):
    evaluate(ask())
    [first] = judges()
    api.judge(reply)

    assert evaluate(ask(sample_timeout_seconds=5)).failure.kind == kind

    wait_for(lambda: not first.is_running(), "the judge to end")
    api.judge(score(0.95))
    assert evaluate(ask()).failure is None


@only("codex")
def test_codex_asks_its_small_model_at_the_usual_tier_unless_another_is_named(ask, api):
    evaluate(ask())
    evaluate(ask(model="team-small"))
    usual, named = (request.body for request in api.judge_requests)
    assert (usual["model"], named["model"]) == ("gpt-6-luna", "team-small")
    assert (usual["reasoning"]["effort"], usual.get("service_tier")) == ("low", None)
    assert '"tools"' not in json.dumps(named)


@only("codex")
def test_codex_without_a_login_is_named(ask, sandbox, api):
    (sandbox.home / ".codex/config.toml").write_text(f"openai_base_url = '{api.url}/v1'")
    failure = evaluate(ask()).failure
    assert (failure.kind, "codex login" in failure.message) == ("login", True)
    assert api.judge_requests == []


@only("copilot")
def test_copilot_takes_the_cheapest_small_model_of_the_plan_and_never_a_large_one(
    ask, sandbox, api
):
    plan = log_in_to_copilot(sandbox, api.url)
    api.pages |= {path: as_json(page) for path, page in plan.items()}
    large = model_of_plan("claude-opus-5.6", 3)
    api.pages["/models"] = as_json({"data": [large]})
    assert "no small model" in evaluate(ask()).failure.message
    assert api.judge_requests == []

    small = [
        model_of_plan("claude-haiku-5.5", 0.33),
        model_of_plan("gpt-5.6-luna", 0.1),
        model_of_plan("gpt-5-mini", 0, "disabled"),
    ]
    api.pages["/models"] = as_json({"data": [large, *small]})
    assert evaluate(ask()).failure is None
    assert [request.body["model"] for request in api.judge_requests] == ["gpt-5.6-luna"]
    assert api.judge_requests[0].headers["authorization"] == "Bearer gho_dummy"

    choice.close_all()
    (sandbox.home / ".copilot/config.json").unlink()
    assert "copilot login" in evaluate(ask()).failure.message


@only("codex")
def test_codex_asks_the_provider_of_the_session_or_nobody(ask, sandbox, api):
    def of_session(provider):
        asked = ask()
        conversation = replace(asked.write.conversation, provider=provider)
        return evaluate(replace(asked, write=replace(asked.write, conversation=conversation)))

    with ScriptedAPI() as private:
        provider = f"[model_providers.private]\nname = 'private'\nbase_url = '{private.url}/v1'"
        save(sandbox.home / ".codex/config.toml", f"\n{provider}")
        assert of_session("private").failure is None
        assert "given-by-a-flag" in of_session("given-by-a-flag").failure.message
    assert (len(private.judge_requests), api.judge_requests) == (1, [])

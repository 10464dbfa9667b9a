import ssl

import pytest

from compass.evaluators import choice
from compass.evaluators.rubric import SAMPLE_SCHEMA
from compass.model.conversation import Instructions
from tests.support.questions import question
from tests.support.sandbox import PATIENCE, UNUSED_LOOPBACK
from tests.support.scripted_api import DUMMY_KEY, Error, ScriptedAPI, as_json, score


@pytest.fixture
def evaluate(sandbox, api):
    def evaluate(env=None, rules=(), **options):
        options = {"backend": "anthropic", "n": 1, "sample_timeout_seconds": PATIENCE} | options
        asked = question(rules=rules, env=sandbox.env | (env or {}), evaluator=options)
        [evaluator] = choice.candidates(asked.settings, asked.env)
        return evaluator.evaluate(asked)

    yield evaluate
    choice.close_all()


def test_the_request_asks_for_structured_output_and_names_the_session(evaluate, api):
    evaluate(temperature=0.3)
    [request] = api.judge_requests
    assert request.body["metadata"] == {"user_id": "session-42"}
    assert request.body["temperature"] == 0.3
    assert request.headers["anthropic-version"] == "2023-06-01"  # later ones refuse a temperature
    assert request.body["output_config"]["format"]["schema"] == SAMPLE_SCHEMA


def test_a_refused_temperature_is_dropped_with_a_warning(evaluate, api):
    refusal = Error(400, "`temperature` is deprecated for this model.")
    api.judge(lambda request: refusal if "temperature" in request.body else score(0.8))

    first = evaluate(n=3, temperature=0.3)
    requests_so_far = len(api.judge_requests)
    evaluate(temperature=0.3)

    assert len(first.samples) == 3
    assert first.requests == 4
    assert first.warnings[0].startswith("The API refuses evaluator.temperature")
    assert len(api.judge_requests) == requests_so_far + 1


def test_an_older_model_or_gateway_gets_a_plainer_request(evaluate, api):
    refusal = Error(400, "output_config: Extra inputs are not permitted")
    api.judge(lambda request: refusal if "output_config" in request.body else score(0.9))
    evaluation = evaluate()
    assert (evaluation.failure, evaluation.warnings) == (None, ())


def test_a_gateway_that_refuses_cache_marks_gets_none(evaluate, api):
    refusal = Error(400, "messages.0.content.0.cache_control: Extra inputs are not permitted")
    api.judge(lambda request: refusal if "cache_control" in str(request.body) else score(0.9))
    assert evaluate(rules=[Instructions("CLAUDE.md", "Never push.")]).failure is None
    assert "Never push." in api.judge_requests[-1].text


@pytest.mark.parametrize(
    ("field", "cost"),
    [("cache_read_input_tokens", 0.00007), ("cache_creation_input_tokens", 0.000645)],
)
def test_cached_tokens_have_their_own_price(evaluate, api, field, cost):
    usage = {"input_tokens": 100, "output_tokens": 20, field: 5000}
    api.judge(as_json({"content": list(score(0.9).blocks), "usage": usage}))
    evaluation = evaluate()
    assert (evaluation.tokens, evaluation.cost) == (5120, pytest.approx(cost))


def test_a_request_that_is_always_rejected_ends(evaluate, api):
    api.judge(Error(400, "bad temperature, effort and format"))
    assert "rejected the request" in evaluate().failure.message


def test_this_processs_own_environment_is_not_used(evaluate, api, monkeypatch):
    for name in ("ANTHROPIC_BASE_URL", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, UNUSED_LOOPBACK)
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "dummy-of-another-session")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Gateway-Key: dummy-of-another-session")
    evaluate()
    [request] = api.judge_requests
    assert request.headers["x-api-key"] == DUMMY_KEY
    assert "another-session" not in str(request.headers)


def test_the_callers_proxy_is_used_unless_the_host_is_exempt(evaluate, api):
    with ScriptedAPI() as proxy:
        evaluate({"HTTP_PROXY": proxy.url})
        evaluate({"http_proxy": proxy.url, "NO_PROXY": "localhost 127.0.0.1"})
    assert [request.target for request in proxy.judge_requests] == [f"{api.url}/v1/messages"]
    assert len(api.judge_requests) == 1


def test_the_callers_certificates_are_used(evaluate, sandbox):
    certificate, key = sandbox.root / "certificate.pem", sandbox.root / "key.pem"
    config = sandbox.root / "openssl.cnf"
    config.write_text(
        "[req]\ndistinguished_name=name\nx509_extensions=more\nprompt=no\n"
        "[name]\nCN=test\n[more]\nsubjectAltName=IP:127.0.0.1\n"
    )
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-config", config]
    sandbox.run([*make, "-keyout", key, "-out", certificate], check=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED

    with ScriptedAPI(tls) as gateway:
        env = {
            "ANTHROPIC_BASE_URL": gateway.url,
            "CLAUDE_CODE_CLIENT_CERT": str(certificate),
            "CLAUDE_CODE_CLIENT_KEY": str(key),
        }
        assert "certificate" in evaluate(env).failure.message.lower()
        assert evaluate(env | {"SSL_CERT_FILE": str(certificate)}).failure is None


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"ANTHROPIC_API_KEY": "dummy\nkey"}, "ANTHROPIC_API_KEY"),
        ({"ANTHROPIC_API_KEY": "dummy“key”"}, "ANTHROPIC_API_KEY"),
        ({"ANTHROPIC_BASE_URL": "127.0.0.1"}, "base URL"),
        ({"ANTHROPIC_BASE_URL": "http://127.0.0.1:port"}, "base URL"),
        ({"HTTP_PROXY": "gopher://127.0.0.1:9"}, "proxy"),
        ({"NODE_EXTRA_CA_CERTS": "missing.pem"}, "NODE_EXTRA_CA_CERTS"),
    ],
)
def test_a_mistyped_variable_is_named_and_the_key_is_not(evaluate, env, words):
    message = evaluate(env).failure.message
    assert words in message
    assert "dummy" not in message

"""The `copilot` evaluator: the user's Copilot login or provider, through `copilot --headless`."""

import math
import re
import shutil
from collections.abc import Callable, Mapping
from concurrent.futures import Future

from compass.evaluators import failures
from compass.evaluators.account import OWN_KEY, headers_in, host_of
from compass.evaluators.failures import SampleFailed
from compass.evaluators.pool import ProgramEvaluator
from compass.evaluators.process import (
    Launch,
    Message,
    RpcProcess,
    judges_env,
    login_in,
    require_program,
)
from compass.evaluators.prompt import Prompt
from compass.evaluators.rubric import RUBRIC, SAMPLE_SCHEMA
from compass.evaluators.sampling import Completion, Meter

_PRICE = (
    "On most Copilot plans a request costs about a twentieth of a cent, but on an annual plan "
    "with the old billing each one is a premium request, times the model's multiplier."
)

_PROTOCOL = 3
_SMALL_MODEL = re.compile(r"\b(?:luna|haiku|mini|flash)\b")
_LOGIN_FIX = "Run `copilot login`, or check its provider's key."
_NANO_CREDITS_A_DOLLAR = 1e11
_STATUSES = {"authentication": 401, "authorization": 403, "quota": 402, "rate_limit": 429}

_KEPT_FROM_HOOKS = re.compile(
    r"COPILOT_(?:PROVIDER_\w+|OFFLINE|API_URL|GITHUB_TOKEN)|(?:ANTHROPIC|OPENAI)_API_KEY"
)
# In this mode it reads none of its provider's variables.
_PROVIDER_VARIABLES = {
    "baseUrl": "COPILOT_PROVIDER_BASE_URL",
    "type": "COPILOT_PROVIDER_TYPE",
    "apiKey": "COPILOT_PROVIDER_API_KEY",
    "apiKeyCommand": "COPILOT_PROVIDER_API_KEY_COMMAND",
    "bearerToken": "COPILOT_PROVIDER_BEARER_TOKEN",
    "wireApi": "COPILOT_PROVIDER_WIRE_API",
}
_BARE_SESSION: Message = {
    "availableTools": [],
    "streaming": True,  # as in its own sessions, which every provider must serve
    "remoteSession": "off",
    "disabledMcpServers": ["github-mcp-server", "githubiq"],
    "memory": {"enabled": False},
    "infiniteSessions": {"enabled": False},
    "enableConfigDiscovery": False,
    "enableFileHooks": False,
    "enableSkills": False,
    "enableSessionStore": False,
    "enableHostGitOperations": False,
    "enableSessionTelemetry": False,
}
_FORMAT = {
    "type": "json_schema",
    "jsonSchema": {"name": "sample", "strict": True, "schema": SAMPLE_SCHEMA},
}


def copilot_evaluator(model: str, env: Mapping[str, str]) -> ProgramEvaluator:
    """With no `model`, a small one. Raises `SampleFailed` where it isn't set up."""
    argv = (require_program("copilot", env), "--headless", "--stdio", "--no-auto-update")
    route, payer, remark = "through `copilot`", "your Copilot plan", _PRICE
    if provider := _provider(env):
        route += f" at {host_of(provider['baseUrl'])}"
        payer, remark = "your Copilot provider's account", ""
        model = model or env.get("COPILOT_PROVIDER_WIRE_MODEL") or env.get("COPILOT_MODEL", "")
        if not model:
            raise failures.setup("Set evaluator.model to a model of your Copilot provider.")
    launch = Launch(_Copilot, argv, model, login_in(env), judges_env(env))
    return ProgramEvaluator(launch, model or "Copilot's cheapest small model", route, payer, remark)


def copilot_hook_env(env: Mapping[str, str]) -> dict[str, str]:
    """What hooks get, in a Copilot session that is started from a terminal with `env`."""
    return {name: value for name, value in env.items() if not _KEPT_FROM_HOOKS.fullmatch(name)}


def copilot_advice(env: Mapping[str, str], backend: str) -> str:
    if provider := _provider(env):
        return (
            f"Copilot hides its provider from hooks. For {host_of(provider['baseUrl'])} to judge, "
            f"set evaluator.backend to openai, evaluator.base_url, evaluator.model and {OWN_KEY}."
        )
    if backend == "auto":
        return (
            "For a model, which judges better, run `compass config set evaluator.backend copilot`. "
            f"It asks Copilot about each write, with your login. {_PRICE}"
        )
    hidden = [name for name in env if _KEPT_FROM_HOOKS.fullmatch(name)]
    return f"Copilot hides {' and '.join(hidden)} from hooks." if hidden else ""


def _provider(env: Mapping[str, str]) -> Message | None:
    provider: Message = {
        key: env[name] for key, name in _PROVIDER_VARIABLES.items() if env.get(name)
    }
    if headers := headers_in(env.get("COPILOT_PROVIDER_HEADERS", "")):
        provider["headers"] = headers
    if api_version := env.get("COPILOT_PROVIDER_AZURE_API_VERSION"):
        provider["azure"] = {"apiVersion": api_version}
    return provider if "baseUrl" in provider else None


class _Copilot(RpcProcess):
    name, title, opening_method = "copilot", "Copilot CLI", "session.create"

    def _framed(self, body: bytes) -> bytes:
        return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)

    def _greet(self) -> None:
        protocol = self._request("ping", {}).result().get("protocolVersion") or 0
        if protocol < _PROTOCOL:
            raise self._too_old(f"it speaks protocol {protocol}, not {_PROTOCOL}")
        # With no effort named, it sends a temperature of 0, and all samples would be alike.
        self._session: Message = {"model": self.launch.model, "reasoningEffort": "low"}
        if provider := _provider(self.launch.env):
            self._session["provider"] = provider
            return
        model = self._model_of_plan()
        self._session["model"] = model["id"]
        if "low" not in model.get("supportedReasoningEfforts", ()):
            del self._session["reasoningEffort"]

    def _model_of_plan(self) -> Message:
        """Copilot would put its default, which is dear, in place of a model that it lacks."""
        if not self._request("auth.getStatus", {}).result().get("isAuthenticated"):
            raise SampleFailed("login", f"Copilot has no login. {_LOGIN_FIX}")
        listed: list[Message] = self._request("models.list", {}).result()["models"]
        asked = self.launch.model
        models = [each for each in listed if _may_judge(each, asked)]
        if not models:
            raise failures.setup(
                f"Your Copilot plan offers no {asked or 'small model'}. "
                "Set evaluator.model to one that it has."
            )
        return min(models, key=_price)

    def _opening(self, prompt: Prompt, provider: str) -> Message:
        # It puts the time before a message, so only its system message can be cached.
        system = {"mode": "replace", "content": f"{RUBRIC}\n{prompt.prefix}".rstrip()}
        # With the usual `configDir`, the user's hooks and MCP servers run, whatever the switches.
        folders = dict.fromkeys(["workingDirectory", "configDir"], str(self._folder))
        return _BARE_SESSION | self._session | folders | {"systemMessage": system}

    def _conversation_in(self, fields: Message) -> str:
        return str(fields.get("sessionId"))

    def _warm(self, conversation: str) -> None:
        self._request("session.tools.initializeAndValidate", {"sessionId": conversation})

    def _prompt(self, conversation: str, prompt: Prompt) -> Future[Message]:
        message = {"sessionId": conversation, "prompt": prompt.rest, "responseFormat": _FORMAT}
        return self._request("session.send", message)

    def _reply(self, next_event: Callable[[], Message], meter: Meter) -> Completion:
        streamed = ""
        while True:
            event = next_event()["params"].get("event")
            _take(event, meter)
            match event:
                case {"type": "assistant.message_start" | "assistant.turn_retry"}:
                    streamed = ""
                case {"type": "assistant.message_delta", "data": {"deltaContent": str(more)}}:
                    streamed += more
                case {"type": "assistant.usage", "data": {"finishReason": "stop"}} if streamed:
                    return Completion(streamed, None)  # the whole message comes some 2 ms later
                case {"type": "assistant.message", "data": {"content": str(text)}} if text:
                    return Completion(text, None)
                case {"type": "session.idle"}:
                    return Completion("", None)

    def _end(self, conversation: str) -> None:
        leftovers = self._folder / "session-state" / conversation
        deleted = self._request("session.delete", {"sessionId": conversation})
        deleted.add_done_callback(lambda _: shutil.rmtree(leftovers, ignore_errors=True))


def _may_judge(model: Message, asked: str) -> bool:
    if (model.get("policy") or {}).get("state") == "disabled":
        return False
    return bool(model["id"] == asked if asked else _SMALL_MODEL.search(model["id"]))


def _price(model: Message) -> tuple[float, float]:
    billing = model.get("billing") or {}
    tokens = billing.get("tokenPrices") or {}
    return billing.get("multiplier", math.inf), tokens.get("inputPrice", math.inf)


def _take(event: Message | None, meter: Meter) -> None:
    match event:
        case {"type": "assistant.usage", "data": used}:
            _note_usage(used, meter)
        case {"type": "model.call_failure", "data": error}:
            meter.trouble = _failure(error).failure
        case {"type": "assistant.turn_retry"}:
            meter.requests += 1
        case {"type": "session.error", "data": error}:
            raise _failure(error)
        case {"type": "assistant.message", "data": {"toolRequests": [_, *_]}}:
            raise failures.wants_a_tool()


def _note_usage(used: Message, meter: Meter) -> None:
    meter.add_tokens(used.get("inputTokens"), used.get("outputTokens"))
    meter.add_cached(used.get("cacheReadTokens"), used.get("cacheWriteTokens"))
    if credits := (used.get("copilotUsage") or {}).get("totalNanoAiu"):
        meter.add_cost(credits / _NANO_CREDITS_A_DOLLAR)


def _failure(error: Message) -> SampleFailed:
    said = str(error.get("message") or error.get("errorMessage") or "")
    if status := error.get("statusCode") or _STATUSES.get(error.get("errorType", "")):
        return failures.from_status(status, said, _LOGIN_FIX)
    if error.get("failureKind") == "transport" or "connect" in said.lower():
        return failures.network(failures.detail(said))
    return SampleFailed("service", f"`copilot` reported an error ({failures.detail(said)}).")

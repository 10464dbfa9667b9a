"""The `anthropic` evaluator: the SDK, with the user's key, token or gateway."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from compass.evaluators import failures
from compass.evaluators.anthropic.endpoint import Endpoint, endpoint_of
from compass.evaluators.failures import SampleFailed
from compass.evaluators.model import Evaluation, Failure, Question
from compass.evaluators.prompt import render
from compass.evaluators.sampling import draw_samples

if TYPE_CHECKING:
    from compass.evaluators.anthropic.client import ApiClient

NO_CREDENTIALS = Failure(
    "login",
    "The anthropic evaluator has no login: set ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN, "
    "or choose another evaluator.backend.",
)

_MOST_CLIENTS = 16
_USER_ID_CHARS = 256  # the API's limit

_clients: dict[Endpoint, "ApiClient"] = {}
_loading = threading.Lock()


class AnthropicEvaluator:
    name = "anthropic"

    def evaluate(self, question: Question) -> Evaluation:
        endpoint = endpoint_of(question.env)
        if endpoint is None:
            return Evaluation(self.name, (), NO_CREDENTIALS)
        try:
            client = _client_for(endpoint)
        except SampleFailed as error:
            return Evaluation(self.name, (), error.failure)
        options, prompt = question.settings.evaluator, render(question)
        ask = partial(client.ask, prompt, options, question.session_id[:_USER_ID_CHARS])
        evaluation = draw_samples(self.name, ask, options, prompt)
        if options.temperature is not None and client.refuses(options.model, "temperature"):
            warning = f"{options.model} refuses evaluator.temperature, so it is not sent."
            return replace(evaluation, warnings=(warning,))
        return evaluation


def warm_up(env: Mapping[str, str]) -> None:
    endpoint = endpoint_of(env)
    if endpoint is None or endpoint in _clients:
        return

    def load() -> None:
        with suppress(SampleFailed):  # the first check meets it again, and reports it
            _client_for(endpoint)

    threading.Thread(target=load, name="compass-sdk", daemon=True).start()


def close_all() -> None:
    while _clients:
        _clients.popitem()[1].close()


def _client_for(endpoint: Endpoint) -> "ApiClient":
    if client := _clients.get(endpoint):
        return client
    with _loading:
        if endpoint not in _clients:
            if len(_clients) >= _MOST_CLIENTS:
                del _clients[next(iter(_clients))]  # not closed: a check may still be using it
            _clients[endpoint] = _new_client(endpoint)
        return _clients[endpoint]


def _new_client(endpoint: Endpoint) -> "ApiClient":
    from compass.evaluators.anthropic.client import ApiClient

    if not (endpoint.credential.isascii() and endpoint.credential.isprintable()):
        cause = "it holds a line break or a character that isn't ASCII"
        raise failures.login(cause, f"Check {endpoint.variable}.")
    try:
        return ApiClient(endpoint)
    except OSError as error:
        raise SampleFailed(
            "network",
            f"A certificate file can't be loaded ({failures.detail(str(error))}). "
            "Check SSL_CERT_FILE, NODE_EXTRA_CA_CERTS and CLAUDE_CODE_CLIENT_CERT.",
        ) from None
    except Exception as error:  # the SDK has no one type for a malformed URL or proxy
        raise failures.network(failures.detail(str(error))) from None

"""The evaluators that call an API through its SDK, and the connections that they keep."""

import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Literal

from compass.evaluators import failures
from compass.evaluators.endpoint import Endpoint, host_of
from compass.evaluators.failures import SampleFailed
from compass.evaluators.model import Evaluation, Question
from compass.evaluators.prompt import render
from compass.evaluators.sampling import draw_samples, with_retries

if TYPE_CHECKING:
    from compass.evaluators.sdk_client import SdkClient

_MOST_CLIENTS = 16

_clients: dict[tuple[str, Endpoint], "SdkClient"] = {}
_loading = threading.Lock()


@dataclass(frozen=True)
class SdkEvaluator:
    name: Literal["anthropic", "openai"]
    endpoint: Endpoint
    model: str

    @property
    def route(self) -> str:
        return f"at {host_of(self.endpoint.url)}"

    @property
    def payer(self) -> str:
        variables = self.endpoint.variables
        return f"the owner of {variables[0]}" if variables else "whoever runs that server"

    def evaluate(self, question: Question) -> Evaluation:
        from compass.evaluators.sdk_client import ModelRequest

        try:
            client = self._client()
        except SampleFailed as error:
            return Evaluation(self.name, (), error.failure)
        options, prompt = question.settings.evaluator, render(question)
        ask = partial(client.ask, ModelRequest(self.model, prompt, options, question.session_id))
        evaluation = draw_samples(self.name, with_retries(ask), question.settings, prompt)
        if options.temperature is not None and client.refuses(self.model, "temperature"):
            warning = f"The API refuses evaluator.temperature for {self.model}, so it is not sent."
            return replace(evaluation, warnings=(warning,))
        return evaluation

    def warm_up(self) -> None:
        def load() -> None:
            with suppress(SampleFailed):  # the first check meets it again, and reports it
                self._client()

        if (self.name, self.endpoint) not in _clients:
            threading.Thread(target=load, name="compass-sdk", daemon=True).start()

    def _client(self) -> "SdkClient":
        key = (self.name, self.endpoint)
        if client := _clients.get(key):
            return client
        with _loading:
            if key not in _clients:
                if len(_clients) >= _MOST_CLIENTS:
                    del _clients[next(iter(_clients))]  # not closed: a check may still be using it
                _clients[key] = self._new_client()
            return _clients[key]

    def _new_client(self) -> "SdkClient":
        if not all(text.isascii() and text.isprintable() for _, text in self.endpoint.headers):
            cause = "a header holds a line break or a character that isn't ASCII"
            names = " and ".join([*self.endpoint.variables, "any custom headers"])
            raise failures.login(cause, f"Check {names}.")
        try:
            return self._client_class()(self.endpoint)
        except OSError as error:
            raise failures.setup(
                f"A certificate file can't be loaded ({failures.detail(str(error))}). "
                "Check SSL_CERT_FILE, NODE_EXTRA_CA_CERTS and CLAUDE_CODE_CLIENT_CERT."
            ) from None
        except Exception as error:  # the SDKs have no one type for a malformed URL or proxy
            raise failures.setup(
                f"The {self.name} SDK can't be set up ({failures.detail(str(error))}). "
                "Check the proxy and base URL."
            ) from None

    def _client_class(self) -> type["SdkClient"]:
        if self.name == "openai":
            from compass.evaluators.openai.client import ChatClient

            return ChatClient
        from compass.evaluators.anthropic.client import MessagesClient

        return MessagesClient


def close_all() -> None:
    while _clients:
        _clients.popitem()[1].close()

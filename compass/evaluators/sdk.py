"""The evaluators that call an API through its SDK, and the connections that they keep."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

from compass.base.state import per_worker
from compass.config.schema import EvaluatorSettings
from compass.evaluators import failures
from compass.evaluators.account import (
    DEFAULT_MODEL,
    KEY,
    OWN_KEY,
    TOKEN,
    Account,
    Endpoint,
    Network,
    headers_in,
    host_of,
    same_service,
)
from compass.evaluators.failures import SampleFailed
from compass.evaluators.model import Evaluation, Question
from compass.evaluators.prompt import prompt_for
from compass.evaluators.sampling import draw_samples

if TYPE_CHECKING:
    from compass.evaluators.sdk_client import SdkClient

OPENAI_URL = "https://api.openai.com/v1"
SHARED_KEY = "OPENAI_API_KEY"  # for OPENAI_BASE_URL, or else OpenAI itself

_OF_SHARED_KEY = {"OPENAI_ORG_ID": "openai-organization", "OPENAI_PROJECT_ID": "openai-project"}
_MOST_CLIENTS = 16


@dataclass(frozen=True)
class SdkEvaluator:
    name: Literal["anthropic", "openai"]
    endpoint: Endpoint
    model: str
    remark: str = ""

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
            client = connections().client_for(self)
        except SampleFailed as error:
            return Evaluation(self.name, (), error.failure)
        options, prompt = question.settings.evaluator, prompt_for(question)
        ask = partial(client.ask, ModelRequest(self.model, prompt, options, question.session_id))
        evaluation = draw_samples(self.name, ask, question, prompt)
        if options.temperature is not None and client.refuses(self.model, "temperature"):
            warning = f"The API refuses evaluator.temperature for {self.model}, so it is not sent."
            return replace(evaluation, warnings=(warning,))
        return evaluation

    def warm_up(self, samples: int) -> None:
        def load(known: _Connections) -> None:
            with suppress(SampleFailed):  # the first check meets it again, and reports it
                known.client_for(self)

        threading.Thread(target=load, args=[connections()], name="compass-sdk", daemon=True).start()

    def new_client(self) -> "SdkClient[Any]":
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

    def _client_class(self) -> type["SdkClient[Any]"]:
        if self.name == "openai":
            from compass.evaluators.openai_client import ChatClient

            return ChatClient
        from compass.evaluators.anthropic_client import MessagesClient

        return MessagesClient


class _Connections:
    def __init__(self) -> None:
        self._clients: dict[tuple[str, Endpoint], SdkClient[Any]] = {}
        self._loading = threading.Lock()

    def client_for(self, evaluator: SdkEvaluator) -> "SdkClient[Any]":
        key, clients = (evaluator.name, evaluator.endpoint), self._clients
        if client := clients.get(key):
            return client
        with self._loading:
            if key not in clients:
                if len(clients) >= _MOST_CLIENTS:
                    del clients[next(iter(clients))]  # not closed: a check may still be using it
                clients[key] = evaluator.new_client()
            return clients[key]

    def close(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()


@per_worker
def connections() -> _Connections:
    return _Connections()


def anthropic_evaluator(options: EvaluatorSettings, account: Account) -> SdkEvaluator:
    """Raises `SampleFailed` where it has no credential that is meant for this API."""
    if provider := account.provider:
        if not account.value(KEY):
            raise failures.setup(
                f"Claude Code uses your {provider} account, which the anthropic evaluator can't. "
                "Set evaluator.backend to claude."
            )
        # All but the key is meant for the provider.
        network = Network.of({k: v for k, v in account.env.items() if "_CLIENT_" not in k})
        endpoint = Endpoint(account.url, (KEY,), (("x-api-key", account.value(KEY)),), network)
        return SdkEvaluator("anthropic", endpoint, options.model)
    if not account.credentials:
        raise SampleFailed(
            "login",
            f"The anthropic evaluator has no login: set {KEY} or {TOKEN}, "
            "or choose another evaluator.backend.",
        )
    # Each in the header that Claude Code uses for it, since a gateway may read only that one.
    headers = {"x-api-key": account.value(KEY)} if account.value(KEY) else {}
    if token := account.value(TOKEN):
        headers["authorization"] = f"Bearer {token}"
    headers |= headers_in(account.value("ANTHROPIC_CUSTOM_HEADERS"))
    network = Network.of(account.env)
    endpoint = Endpoint(account.url, account.credentials, tuple(headers.items()), network)
    return SdkEvaluator("anthropic", endpoint, account.model(options))


def openai_evaluator(options: EvaluatorSettings, env: Mapping[str, str]) -> SdkEvaluator:
    """Raises `SampleFailed` where it isn't set up.

    Only a setting chooses the address: a project can set a variable without the user's trust.
    """
    if find_spec("openai") is None:
        raise failures.setup(
            "The openai evaluator needs the `openai` package. "
            "Install Compass again with its `openai` extra."
        )
    if options.model == DEFAULT_MODEL:
        raise failures.setup(
            "The openai evaluator has no default model. Set evaluator.model to one that the "
            "endpoint serves."
        )
    url = (options.base_url or "").strip() or OPENAI_URL
    if not url.lower().startswith(("http://", "https://")) or not same_service(url, url):
        raise failures.setup("evaluator.base_url should look like http://localhost:11434/v1.")
    variables, headers = _openai_credential(url, {name: text.strip() for name, text in env.items()})
    # The client certificate is Claude Code's, and a proxy has no business with a private model.
    network = replace(Network.of(env), client_certificate="")
    if urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1"):
        network = replace(network, proxies=())
    endpoint = Endpoint(url, variables, tuple(headers.items()), network)
    return SdkEvaluator("openai", endpoint, options.model)


def _openai_credential(url: str, env: Mapping[str, str]) -> tuple[tuple[str, ...], dict[str, str]]:
    if key := env.get(OWN_KEY):
        return (OWN_KEY,), {"authorization": f"Bearer {key}"}
    meant_for = env.get("OPENAI_BASE_URL") or OPENAI_URL
    if (key := env.get(SHARED_KEY)) and same_service(url, meant_for):
        headers = {header: env[name] for name, header in _OF_SHARED_KEY.items() if env.get(name)}
        return (SHARED_KEY,), headers | {"authorization": f"Bearer {key}"}
    if not same_service(url, OPENAI_URL):
        return (), {}
    if key:
        raise failures.setup(
            f"{SHARED_KEY} is meant for {host_of(meant_for)}, which OPENAI_BASE_URL names. "
            "Set evaluator.base_url to use that endpoint."
        )
    raise failures.setup(
        f"The openai evaluator has no key: set {SHARED_KEY}, or evaluator.base_url for a server "
        "of your own."
    )

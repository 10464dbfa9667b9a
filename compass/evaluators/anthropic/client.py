"""One connection pool to the Messages API. Only this module imports the SDK, which is slow."""

import ssl
import time
import urllib.request
from typing import Any
from urllib.parse import urlsplit

import anthropic
import httpx2

from compass.config import schema
from compass.evaluators import failures
from compass.evaluators.anthropic.endpoint import Endpoint
from compass.evaluators.rubric import RUBRIC, SAMPLE_SCHEMA
from compass.evaluators.sampling import Completion

# Checks come a minute or so apart, and a new TLS connection costs more than all the rest.
_LIMITS = httpx2.Limits(max_connections=200, max_keepalive_connections=25, keepalive_expiry=120)

# Options that some models and gateways refuse, with the words that name each in a refusal.
_OPTIONAL = {
    "temperature": ("temperature",),
    "effort": ("effort", "output_config"),
    "format": ("format", "json_schema", "structured output", "output_config"),
}


class ApiClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._refused: set[tuple[str, str]] = set()  # a model and an option
        http = anthropic.DefaultHttpxClient(
            trust_env=False, proxy=_proxy(endpoint), verify=_tls(endpoint), limits=_LIMITS
        )
        is_key = endpoint.variable == "ANTHROPIC_API_KEY"
        self._sdk = anthropic.Anthropic(
            api_key=endpoint.credential if is_key else None,
            auth_token=None if is_key else endpoint.credential,
            base_url=endpoint.url,
            default_headers=dict(endpoint.headers),
            max_retries=0,
            open_telemetry=False,
            http_client=http,
        )
        self._rehearse()

    def close(self) -> None:
        self._sdk.close()

    def refuses(self, model: str, option: str) -> bool:
        return (model, option) in self._refused

    def ask(
        self, prompt: str, options: schema.EvaluatorSettings, user_id: str, deadline: float
    ) -> Completion:
        while True:
            included = [name for name in _OPTIONAL if not self.refuses(options.model, name)]
            try:
                return _send(self._sdk, _request(prompt, options, user_id, included), deadline)
            except anthropic.APIStatusError as error:
                said = _server_words(error)
                option = _refused_option(said, included) if error.status_code == 400 else None
                if option is None:
                    fix = f"Check {self._endpoint.variable}."
                    raise failures.from_status(error.status_code, said, fix) from None
                self._refused.add((options.model, option))
            except anthropic.APITimeoutError:
                raise failures.late() from None
            except anthropic.APIConnectionError as error:
                raise self._unreachable(error.__cause__ or error) from None

    def _unreachable(self, cause: BaseException) -> failures.SampleFailed:
        if isinstance(cause, httpx2.LocalProtocolError):  # its text quotes the header
            return failures.login(
                "a header is malformed",
                f"Check {self._endpoint.variable} and ANTHROPIC_CUSTOM_HEADERS.",
            )
        said = failures.detail(str(cause)) or type(cause).__name__
        return failures.network(f"{self._endpoint.host}: {said}")

    def _rehearse(self) -> None:
        """Make one call that goes nowhere, since the SDK loads much of itself on first use."""
        nowhere = httpx2.MockTransport(lambda _: httpx2.Response(200, json={"content": []}))
        with httpx2.Client(transport=nowhere, trust_env=False) as http:
            sdk = self._sdk.copy(http_client=http)
            request = _request("", schema.EvaluatorSettings(), "", list(_OPTIONAL))
            _send(sdk, request, time.monotonic() + 1)


def _request(
    prompt: str, options: schema.EvaluatorSettings, user_id: str, included: list[str]
) -> dict[str, Any]:
    request: dict[str, Any] = {
        "model": options.model,
        "max_tokens": options.max_output_tokens,
        "system": RUBRIC,
        "messages": [{"role": "user", "content": prompt}],
    }
    output = {"effort": "low", "format": {"type": "json_schema", "schema": SAMPLE_SCHEMA}}
    if output_config := {name: value for name, value in output.items() if name in included}:
        request["output_config"] = output_config
    if user_id:
        request["metadata"] = {"user_id": user_id}
    if options.temperature is not None and "temperature" in included:
        request["extra_body"] = {"temperature": options.temperature}  # the SDK has dropped it
    return request


def _send(sdk: anthropic.Anthropic, request: dict[str, Any], deadline: float) -> Completion:
    left = deadline - time.monotonic()
    if left <= 0:
        raise failures.late()
    response = sdk.messages.with_raw_response.create(**request, timeout=left)
    try:
        message = response.http_response.json()
        text = "".join(block["text"] for block in message["content"] if block["type"] == "text")
        return Completion.of(text, message)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise failures.unusable("it is not a Messages API reply. Check the base URL") from None


def _server_words(error: anthropic.APIStatusError) -> str:
    match error.body:
        case {"error": {"message": str(message)}} | {"message": str(message)} | str(message):
            return message
    return error.message


def _refused_option(said: str, included: list[str]) -> str | None:
    lowered = said.lower()
    return next((name for name in included if any(w in lowered for w in _OPTIONAL[name])), None)


def _proxy(endpoint: Endpoint) -> str | None:
    proxies = dict(endpoint.proxies)
    exempt = {"no": ",".join(proxies.get("no", "").split())}
    if urllib.request.proxy_bypass_environment(endpoint.host, exempt):  # type: ignore[attr-defined]
        return None
    proxy = proxies.get(urlsplit(endpoint.url).scheme) or proxies.get("all")
    return proxy if proxy is None or "://" in proxy else f"http://{proxy}"


def _tls(endpoint: Endpoint) -> ssl.SSLContext:
    if endpoint.ca_file or endpoint.ca_folder:
        context = ssl.create_default_context(
            cafile=endpoint.ca_file or None, capath=endpoint.ca_folder or None
        )
    else:
        context = httpx2.create_ssl_context(trust_env=False)
    if endpoint.extra_ca_file:
        context.load_verify_locations(endpoint.extra_ca_file)
    if endpoint.client_certificate:
        # A function, because OpenSSL asks at the terminal when it gets no passphrase.
        context.load_cert_chain(
            endpoint.client_certificate,
            endpoint.client_key or None,
            lambda: endpoint.client_key_passphrase,
        )
    return context

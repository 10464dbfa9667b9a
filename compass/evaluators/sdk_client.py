"""What the clients of both SDKs share. It loads with an SDK, which is slow."""

import email.utils
import json
import os
import re
import ssl
import time
import urllib.request
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar
from urllib.parse import urlsplit

import httpx2

from compass.config.schema import EvaluatorSettings
from compass.evaluators import failures
from compass.evaluators.account import Endpoint, host_of
from compass.evaluators.failures import SampleFailed
from compass.evaluators.prompt import Prompt
from compass.evaluators.sampling import LONGEST_PAUSE_SECONDS, Completion, Meter

_Reply = TypeVar("_Reply")

# Checks come a minute or so apart, and a new TLS connection costs more than all the rest.
_LIMITS = httpx2.Limits(max_connections=200, max_keepalive_connections=25, keepalive_expiry=120)
_USUAL_PAUSE_SECONDS = 1  # the SDKs' longest before a retry, where the service names none
_NAMED_PAUSE = re.compile(r"(?:retry|try again) in (?:(\d+)h)?(?:(\d+)m)?(\d+(?:\.\d+)?)s")

_meter: ContextVar[Meter] = ContextVar("meter")  # of the sample that this thread draws


@dataclass(frozen=True, slots=True)
class ModelRequest:
    model: str
    prompt: Prompt
    options: EvaluatorSettings
    session_id: str


class SdkClient(ABC, Generic[_Reply]):
    """One connection pool to one endpoint."""

    api_name: ClassVar[str]
    status_error: ClassVar[type[Any]]
    connection_error: ClassVar[type[Exception]]
    # Parts of a request that some models and gateways refuse, with the words of such a refusal.
    optional: ClassVar[Mapping[str, tuple[str, ...]]]

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._refused: set[tuple[str, str]] = set()  # a model and an optional part
        # The SDKs load much of themselves on first use, so one call is made that goes nowhere.
        nowhere = httpx2.MockTransport(lambda _: httpx2.Response(200, json={}))
        with httpx2.Client(transport=nowhere, trust_env=False) as http:
            self._connect(http)
            nothing = ModelRequest("none", Prompt("-", "-"), EvaluatorSettings(), "")
            self._send(nothing, list(self.optional), 1)
        transport = _Transport(
            proxy=_proxy(endpoint), verify=_tls(endpoint), limits=_LIMITS, trust_env=False
        )
        # A key in a header would follow a redirect.
        self._http = httpx2.Client(transport=transport, trust_env=False, follow_redirects=False)
        self._connect(self._http)

    @abstractmethod
    def _connect(self, http: httpx2.Client) -> None: ...

    @abstractmethod
    def _send(self, request: ModelRequest, parts: list[str], seconds: float) -> _Reply: ...

    @abstractmethod
    def _read(self, reply: _Reply, meter: Meter) -> Completion: ...

    def close(self) -> None:
        self._http.close()

    def refuses(self, model: str, part: str) -> bool:
        return (model, part) in self._refused

    def ask(self, request: ModelRequest, meter: Meter) -> Completion:
        _meter.set(meter)
        while (seconds := meter.seconds_left) > 0:
            parts = [name for name in self.optional if not self.refuses(request.model, name)]
            if request.options.temperature is None and "temperature" in parts:
                parts.remove("temperature")
            try:
                return self._read(self._send(request, parts, seconds), meter)
            except self.status_error as error:
                self._refused.add((request.model, self._refused_part(error.response, parts)))
            except self.connection_error as error:
                raise self._unreachable(error.__cause__ or error) from None
            except (ValueError, LookupError, TypeError, AttributeError):
                cause = f"it is not a {self.api_name} reply. Check the base URL"
                raise failures.unusable(cause) from None
        raise failures.late()

    def _own_headers(self, variable: str, omit: object) -> dict[str, Any]:
        """The endpoint's, in place of those that the SDK takes from this process's `variable`."""
        lines = os.environ.get(variable, "").splitlines()
        names = ["Authorization", *(line.partition(":")[0].strip() for line in lines)]
        own = dict(self._endpoint.headers)
        return own | {name: own.get(name.lower(), omit) for name in names if name}

    def _refused_part(self, response: httpx2.Response, parts: list[str]) -> str:
        """The optional part that an error is about. Any other error is raised as a failure."""
        said = self._without_keys(_server_words(response))
        if response.status_code in (400, 422):
            for part in parts:
                if any(word in said.lower() for word in self.optional[part]):
                    return part
        wait = _retry_after(response)
        raise failures.from_status(response.status_code, said, self._login_fix(), wait) from None

    def _login_fix(self) -> str:
        return f"Check {' and '.join(self._endpoint.variables)}."

    def _without_keys(self, said: str) -> str:
        """A gateway may quote the key that it refuses, in a form that no pattern knows."""
        for _, value in self._endpoint.headers:
            if len(secret := value.removeprefix("Bearer ")) >= 8:
                said = said.replace(secret, "[REDACTED]")
        return said

    def _unreachable(self, cause: BaseException) -> SampleFailed:
        if isinstance(cause, httpx2.TimeoutException):
            return failures.late()
        if isinstance(cause, httpx2.LocalProtocolError):  # its text quotes the header
            return failures.login("a header is malformed", "Check the key and any custom headers.")
        said = failures.detail(str(cause)) or type(cause).__name__
        failed = failures.network(f"{host_of(self._endpoint.url)}: {said}")
        if isinstance(cause, httpx2.UnsupportedProtocol) or "CERTIFICATE_VERIFY_FAILED" in said:
            return failures.setup(failed.failure.message)
        return failed


class _Transport(httpx2.HTTPTransport):
    """Counts the SDK's requests, and keeps its retries from what can't succeed in time."""

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        meter = _meter.get()
        if meter.seconds_left <= 0:
            raise httpx2.TimeoutException("The sample's time is up.")
        meter.requests += 1
        try:
            response = super().handle_request(request)
            response.read()
        except (httpx2.NetworkError, httpx2.ProtocolError, httpx2.ProxyError):
            meter.allow(_USUAL_PAUSE_SECONDS)
            raise
        if response.is_success:
            response.status_code = _true_status(response)
        if response.is_error:
            _steer_retry(response, meter)
        return response


def _steer_retry(response: httpx2.Response, meter: Meter) -> None:
    pause = _retry_after(response) or 0
    failure = failures.from_status(response.status_code, _server_words(response), "").failure
    if failure.kind == "billing" or pause > LONGEST_PAUSE_SECONDS:
        response.headers["x-should-retry"] = "false"
        return
    if pause:
        response.headers["retry-after-ms"] = f"{pause * 1000:.0f}"
    meter.allow(pause or _USUAL_PAUSE_SECONDS)


def _error_in(response: httpx2.Response) -> Mapping[str, Any]:
    """The error object in a body, wherever the service puts it."""
    body = None
    with suppress(ValueError):
        body = json.loads(response.content)
    match body:
        case {"error": dict(error)} | [{"error": dict(error)}, *_]:
            return error
        case {"choices": [{"error": dict(error)}, *_]}:
            return error
        case {"error": str(said)} | {"message": str(said)} if said:
            return {"message": said}
    return {}


def _true_status(response: httpx2.Response) -> int:
    """A router answers 200 before it knows how its provider will."""
    if b'"error"' not in response.content or not (error := _error_in(response)):
        return response.status_code
    code = str(error.get("code"))
    return int(code) if re.fullmatch(r"[45]\d\d", code) else 502


def _server_words(response: httpx2.Response) -> str:
    error = _error_in(response)
    said = str(error.get("message") or response.text)
    # OpenAI's words for an empty account are Gemini's for a busy minute. Their codes differ.
    code = error.get("status") or error.get("code")
    return f"{said} [{code}]" if isinstance(code, str) else said


def _retry_after(response: httpx2.Response) -> float | None:
    """In seconds. The header holds those, or a date. Some services name them only in words."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(response.headers[name]) / per_second)
    if date := email.utils.parsedate_tz(response.headers.get("retry-after")):
        return max(0.0, email.utils.mktime_tz(date) - time.time())
    if named := _NAMED_PAUSE.search(_server_words(response)):
        hours, minutes, seconds = (float(part or 0) for part in named.groups())
        return hours * 3600 + minutes * 60 + seconds
    return None


def _proxy(endpoint: Endpoint) -> str | None:
    proxies = dict(endpoint.network.proxies)
    exempt = {"no": ",".join(proxies.get("no", "").split())}
    if urllib.request.proxy_bypass_environment(host_of(endpoint.url), exempt):  # type: ignore[attr-defined]
        return None
    proxy = proxies.get(urlsplit(endpoint.url).scheme) or proxies.get("all")
    return proxy if proxy is None or "://" in proxy else f"http://{proxy}"


def _tls(endpoint: Endpoint) -> ssl.SSLContext:
    network = endpoint.network
    if network.ca_file or network.ca_folder:
        context = ssl.create_default_context(
            cafile=network.ca_file or None, capath=network.ca_folder or None
        )
    elif urlsplit(endpoint.url).scheme == "http":  # loading the system's authorities takes 35 ms
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
        context = httpx2.create_ssl_context(trust_env=False)
    if network.extra_ca_file:
        context.load_verify_locations(network.extra_ca_file)
    if network.client_certificate:
        # A function, because OpenSSL asks at the terminal when it gets no passphrase.
        context.load_cert_chain(
            network.client_certificate,
            network.client_key or None,
            lambda: network.client_key_passphrase,
        )
    return context

"""What the clients of both SDKs share. It loads with an SDK, which is slow."""

import email.utils
import os
import ssl
import time
import urllib.request
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar
from urllib.parse import urlsplit

import httpx2

from compass.config.schema import EvaluatorSettings
from compass.evaluators import failures
from compass.evaluators.endpoint import Endpoint, Network, host_of
from compass.evaluators.failures import SampleFailed
from compass.evaluators.sampling import Completion, Meter

# Checks come a minute or so apart, and a new TLS connection costs more than all the rest.
_LIMITS = httpx2.Limits(max_connections=200, max_keepalive_connections=25, keepalive_expiry=120)


@dataclass(frozen=True, slots=True)
class ModelRequest:
    model: str
    prompt: str
    options: EvaluatorSettings
    session_id: str


class SdkClient(ABC):
    """One connection pool to one endpoint."""

    api_name: ClassVar[str]
    sdk_error: ClassVar[type[Exception]]
    # Parts of a request that some models and gateways refuse, with the words of such a refusal.
    optional: ClassVar[Mapping[str, tuple[str, ...]]]

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._refused: set[tuple[str, str]] = set()  # a model and an optional part
        # The SDKs load much of themselves on first use, so one call is made that goes nowhere.
        nowhere = httpx2.MockTransport(lambda _: httpx2.Response(200, json={}))
        with httpx2.Client(transport=nowhere, trust_env=False) as http:
            self._connect(http)
            self._send(ModelRequest("none", "", EvaluatorSettings(), ""), list(self.optional), 1)
        self._http = httpx2.Client(
            trust_env=False,
            follow_redirects=False,  # a key in a header would follow too
            proxy=_proxy(endpoint),
            verify=_tls(endpoint.network),
            limits=_LIMITS,
        )
        self._connect(self._http)

    @abstractmethod
    def _connect(self, http: httpx2.Client) -> None: ...

    @abstractmethod
    def _send(self, request: ModelRequest, parts: list[str], seconds: float) -> httpx2.Response: ...

    @abstractmethod
    def _read(self, reply: Any, meter: Meter) -> Completion: ...

    def close(self) -> None:
        self._http.close()

    def refuses(self, model: str, part: str) -> bool:
        return (model, part) in self._refused

    def ask(self, request: ModelRequest, meter: Meter) -> Completion:
        while (seconds := meter.seconds_left) > 0:
            parts = [name for name in self.optional if not self.refuses(request.model, name)]
            if request.options.temperature is None and "temperature" in parts:
                parts.remove("temperature")
            meter.requests += 1
            try:
                return self._completion(self._send(request, parts, seconds), meter)
            except self.sdk_error as error:
                self._refused.add((request.model, self._refused_part(error, parts)))
        raise failures.late()

    def _own_headers(self, variable: str, omit: object) -> dict[str, Any]:
        """The endpoint's, in place of those that the SDK takes from this process's `variable`."""
        lines = os.environ.get(variable, "").splitlines()
        names = ["Authorization", *(line.partition(":")[0].strip() for line in lines)]
        own = dict(self._endpoint.headers)
        return own | {name: own.get(name.lower(), omit) for name in names if name}

    def _completion(self, response: httpx2.Response, meter: Meter) -> Completion:
        try:
            return self._read(response.json(), meter)
        except (ValueError, LookupError, TypeError, AttributeError):
            cause = f"it is not a {self.api_name} reply. Check the base URL"
            raise failures.unusable(cause) from None

    def _refused_part(self, error: Exception, parts: list[str]) -> str:
        """The optional part that an error is about. Any other error is raised as a failure."""
        response = getattr(error, "response", None)
        if response is None:
            raise self._unreachable(error.__cause__ or error) from None
        said = self._without_keys(_server_words(response))
        if response.status_code in (400, 422):
            for part in parts:
                if any(word in said.lower() for word in self.optional[part]):
                    return part
        wait = _retry_after(response.headers)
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


def _server_words(response: httpx2.Response) -> str:
    with suppress(ValueError):
        match response.json():
            case {"error": {"message": str(said)} | str(said)} | {"message": str(said)}:
                return said
    return response.text


def _retry_after(headers: httpx2.Headers) -> float | None:
    """In seconds. The header holds those, or a date."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) / per_second)
    date = email.utils.parsedate_tz(headers.get("retry-after"))
    return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None


def _proxy(endpoint: Endpoint) -> str | None:
    proxies = dict(endpoint.network.proxies)
    exempt = {"no": ",".join(proxies.get("no", "").split())}
    if urllib.request.proxy_bypass_environment(host_of(endpoint.url), exempt):  # type: ignore[attr-defined]
        return None
    proxy = proxies.get(urlsplit(endpoint.url).scheme) or proxies.get("all")
    return proxy if proxy is None or "://" in proxy else f"http://{proxy}"


def _tls(network: Network) -> ssl.SSLContext:
    if network.ca_file or network.ca_folder:
        context = ssl.create_default_context(
            cafile=network.ca_file or None, capath=network.ca_folder or None
        )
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

"""Where an evaluator connects, as whom, and by which way."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

OWN_KEY = "COMPASS_OPENAI_API_KEY"  # for evaluator.base_url, wherever that is

Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Network:
    proxies: Pairs = field(repr=False)  # by scheme, with "all" and "no"
    ca_file: str
    ca_folder: str
    extra_ca_file: str
    client_certificate: str
    client_key: str
    client_key_passphrase: str = field(repr=False)

    @classmethod
    def of(cls, env: Mapping[str, str]) -> "Network":
        def value(name: str) -> str:
            return env.get(name, "").strip()

        proxies = (
            (scheme, value(f"{scheme}_proxy") or value(f"{scheme.upper()}_PROXY"))
            for scheme in ("http", "https", "all", "no")
        )
        return cls(
            proxies=tuple((scheme, proxy) for scheme, proxy in proxies if proxy),
            ca_file=value("SSL_CERT_FILE"),
            ca_folder=value("SSL_CERT_DIR"),
            extra_ca_file=value("NODE_EXTRA_CA_CERTS"),
            client_certificate=value("CLAUDE_CODE_CLIENT_CERT"),
            client_key=value("CLAUDE_CODE_CLIENT_KEY"),
            client_key_passphrase=env.get("CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", ""),
        )


@dataclass(frozen=True)
class Endpoint:
    """All that shapes a connection, so equal endpoints can share one."""

    url: str = field(repr=False)
    variables: tuple[str, ...]  # those that its credentials come from
    headers: Pairs = field(repr=False)  # by lower-case name, the credentials among them
    network: Network


def host_of(url: str) -> str:
    """The host and port, without any password."""
    try:
        return urlsplit(url).netloc.rpartition("@")[2] or "an invalid base URL"
    except ValueError:
        return "an invalid base URL"


def same_service(one: str, other: str) -> bool:
    """Whether two URLs have the same scheme, host and port."""
    try:
        first, second = (
            (url.scheme, url.hostname, url.port or {"http": 80, "https": 443}.get(url.scheme))
            for url in (urlsplit(one), urlsplit(other))
        )
    except ValueError:
        return False
    return first == second


def headers_in(text: str) -> dict[str, str]:
    """From lines of `Name: value`."""
    lines = (line.partition(":") for line in text.splitlines())
    return {name.strip().lower(): value.strip() for name, colon, value in lines if colon}

"""Where the `anthropic` evaluator connects and as whom, as a caller's environment says."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

DEFAULT_URL = "https://api.anthropic.com"

# Claude Code's order, so that Compass uses the credential that the session itself uses.
CREDENTIAL_VARIABLES = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")


@dataclass(frozen=True)
class Endpoint:
    """All that shapes a connection, so equal endpoints can share one."""

    variable: str  # the one that holds the credential
    credential: str = field(repr=False)
    url: str = field(repr=False)
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    proxies: tuple[tuple[str, str], ...] = field(repr=False)  # by scheme, with "all" and "no"
    ca_file: str
    ca_folder: str
    extra_ca_file: str
    client_certificate: str
    client_key: str
    client_key_passphrase: str = field(repr=False)

    @property
    def host(self) -> str:
        """The URL's host and port, without any password in it."""
        try:
            return urlsplit(self.url).netloc.rpartition("@")[2] or "an invalid base URL"
        except ValueError:
            return "an invalid base URL"


def endpoint_of(env: Mapping[str, str]) -> Endpoint | None:
    """None without a key or token."""

    def value(name: str) -> str:
        return env.get(name, "").strip()

    variable = next(filter(value, CREDENTIAL_VARIABLES), None)
    if variable is None:
        return None
    header_lines = (line.partition(":") for line in value("ANTHROPIC_CUSTOM_HEADERS").splitlines())
    proxies = (
        (scheme, value(f"{scheme}_proxy") or value(f"{scheme.upper()}_PROXY"))
        for scheme in ("http", "https", "all", "no")
    )
    return Endpoint(
        variable=variable,
        credential=value(variable),
        url=value("ANTHROPIC_BASE_URL") or DEFAULT_URL,
        headers=tuple((name.strip(), text.strip()) for name, colon, text in header_lines if colon),
        proxies=tuple((scheme, proxy) for scheme, proxy in proxies if proxy),
        ca_file=value("SSL_CERT_FILE"),
        ca_folder=value("SSL_CERT_DIR"),
        extra_ca_file=value("NODE_EXTRA_CA_CERTS"),
        client_certificate=value("CLAUDE_CODE_CLIENT_CERT"),
        client_key=value("CLAUDE_CODE_CLIENT_KEY"),
        client_key_passphrase=env.get("CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", ""),
    )

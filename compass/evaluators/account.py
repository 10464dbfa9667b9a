"""Which service a session talks to, as whom, and by which way.

A judge may repeat the session's own pairing of address and credential. It never makes a new one.
"""

import json
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil

from compass.base.stamps import Stamp, file_stamp
from compass.config.documents import Document, read_document
from compass.config.environment import claude_folder, claude_settings_files, home_folder
from compass.config.schema import EvaluatorSettings

ANTHROPIC_URL = "https://api.anthropic.com"
KEY, TOKEN = "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"
LOGIN_TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"  # Claude Code keeps it from hooks
DEFAULT_MODEL = EvaluatorSettings().model
MANAGED_FOLDER = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)

_PROVIDERS = {
    "CLAUDE_CODE_USE_BEDROCK": "Amazon Bedrock",
    "CLAUDE_CODE_USE_MANTLE": "Amazon Bedrock",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "AWS",
    "CLAUDE_CODE_USE_VERTEX": "Google Vertex AI",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "Google Cloud",
    "CLAUDE_CODE_USE_FOUNDRY": "Microsoft Foundry",
    "CLAUDE_CODE_USE_GATEWAY": "Claude gateway",
}

# The variables that decide where a request goes, or as whom.
OF_ACCOUNT = re.compile(
    r"^(?!.*_FILE_DESCRIPTOR$)(?:"
    r"CLAUDE\w*(?:CONFIG_DIR|_USE_|AUTH|_KEY|CERT|PROXY)"
    r"|(?:ANTHROPIC|AWS|AZURE|GOOGLE|GCLOUD|CLOUDSDK|CLOUD_ML|VERTEX|SSL_CERT)_"
    r"|NODE_(?:EXTRA_CA|TLS)_|(?i:(?:https?|all|no)_proxy)$)"
)
# Signs that the session's credential comes by a way that a second `claude` can't share.
_UNSHARED = re.compile(
    r"CLAUDE_CODE_(?:(?:API_KEY|OAUTH_TOKEN|GATEWAY_TOKEN)_FILE_DESCRIPTOR"
    r"|SUBPROCESS_ENV_SCRUB|PROVIDER_MANAGED_BY_HOST)"
)
_LOGIN_SETTING = re.compile(r"Helper$|AuthRefresh$|CredentialExport$|^forceLogin|^modelOverrides$")
_HELPER = "apiKeyHelper"
_ON = ("1", "true", "yes", "on")
OWN_KEY = "COMPASS_OPENAI_API_KEY"  # for evaluator.base_url, wherever that is

Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Account:
    env: Mapping[str, str] = field(repr=False)  # as the session has it
    has_helper: bool = False
    # Set where the user's settings file would steer a second `claude` away from the session's
    # service. It then gets these of the file's settings, and not the file.
    login_settings: Mapping[str, Any] | None = field(default=None, repr=False)
    set_by_project: bool = False
    unknown: str = ""  # why the session's service can't be told
    unshared: str = ""  # why a second `claude` would log in as someone else

    def value(self, name: str) -> str:
        return self.env.get(name, "").strip()

    @property
    def url(self) -> str:
        return self.value("ANTHROPIC_BASE_URL") or ANTHROPIC_URL

    @property
    def provider(self) -> str | None:
        """A service that only `claude` itself can speak to."""
        if self.value("ANTHROPIC_UNIX_SOCKET"):
            return "Claude Code host"
        chosen = (name for key, name in _PROVIDERS.items() if self.value(key).lower() in _ON)
        return next(chosen, None)

    @property
    def credentials(self) -> tuple[str, ...]:
        """The variables that hold one."""
        return tuple(filter(self.value, (TOKEN, KEY)))

    def model(self, options: EvaluatorSettings) -> str:
        """A gateway or provider may have its own name for the default model."""
        if options.model != DEFAULT_MODEL:
            return options.model
        named = map(self.value, ("ANTHROPIC_DEFAULT_HAIKU_MODEL", "ANTHROPIC_SMALL_FAST_MODEL"))
        return next(filter(None, named), "haiku" if self.provider else DEFAULT_MODEL)

    def after_refused_key(self) -> "Account":
        """The saved login may stand in for a key, but only ever on the way to Anthropic itself."""
        is_direct = same_service(self.url, ANTHROPIC_URL) and not self.provider
        if is_direct and not self.set_by_project and _client_state(self.env).has_login:
            return replace(self, env={k: v for k, v in self.env.items() if k not in (KEY, TOKEN)})
        return self


def account_of(env: Mapping[str, str], project: str = "") -> Account:
    """From a hook's environment, or from a terminal's, as a session started there would have it."""
    user = _document(claude_folder(env) / "settings.json")
    project = project or env.get("CLAUDE_PROJECT_DIR", "")
    of_project, managed = _project_documents(project, user), _managed_documents()
    from_user, from_project = _variables([user]), _variables(of_project)
    unknown = ""
    if env.get("CLAUDE_PID") or env.get("CLAUDECODE"):
        env = {**from_user, **env}
    else:
        env = {**env, **from_user}
        unknown = _untrusted_change(env, from_project, project)
        env |= ({} if unknown else from_project) | _variables(managed)
    if LOGIN_TOKEN not in from_user:
        env.pop(LOGIN_TOKEN, None)
    if _is_declined(env):
        del env[KEY]
    account = Account(
        env,
        has_helper=any(each.content.get(_HELPER) for each in (user, *managed)),
        login_settings=_login_settings(user, env),
        set_by_project=bool(from_project),
        unknown=unknown,
    )
    return replace(account, unshared=_projects_login(user, of_project) or _hidden_login(account))


def _project_documents(project: str, user: Document) -> list[Document]:
    files = claude_settings_files(Path(project, ".claude")) if project else ()
    return [_document(path) for path in files if path != user.path]


def _untrusted_change(env: Mapping[str, str], from_project: Mapping[str, str], project: str) -> str:
    changed = sorted(name for name, text in from_project.items() if env.get(name) != text)
    if not changed or _client_state(env).trusts(project):
        return ""
    return f"this project sets {changed[0]}, and Claude Code hasn't trusted it"


def _login_settings(user: Document, env: Mapping[str, str]) -> dict[str, Any] | None:
    if all(env.get(name) == text for name, text in _variables([user]).items()):
        return None
    return {name: value for name, value in user.content.items() if _LOGIN_SETTING.search(name)}


def _projects_login(user: Document, of_project: list[Document]) -> str:
    helper = user.content.get(_HELPER)
    for document in of_project:
        if document.content.get(_HELPER, helper) != helper:
            return f"the session's {_HELPER} is the project's, in {document.path.name}"
        if LOGIN_TOKEN in _variables([document]):
            return f"the session's {LOGIN_TOKEN} is the project's, in {document.path.name}"
    return ""


def _hidden_login(account: Account) -> str:
    if account.provider or (account.credentials and not account.has_helper):
        return ""
    if same_service(account.url, ANTHROPIC_URL):
        return ""
    for name in filter(_UNSHARED.fullmatch, account.env):
        if account.value(name).lower() not in ("", "0", "false"):
            return f"{name} keeps the gateway's credential from hooks"
    if option := _settings_option(account.value("CLAUDE_PID")):
        return f"the session was started with {option}, which may change the gateway's credential"
    return ""


@lru_cache(maxsize=64)
def _settings_option(pid: str) -> str:
    """The option, if any, by which this client has other settings than its files give."""
    try:
        words = " ".join(psutil.Process(int(pid)).cmdline())
    except (ValueError, OverflowError, psutil.Error):
        return ""
    if re.search(r" --settings[ =](?!\{)", words) or _HELPER in words:
        return "--settings"
    return "--setting-sources" if re.search(r" --setting-sources[ =](?!\S*user)", words) else ""


def _is_declined(env: Mapping[str, str]) -> bool:
    """An interactive client asks whether to use a key that it finds. `claude -p` just uses it."""
    key = env.get(KEY, "").strip()
    is_interactive = env.get("CLAUDE_CODE_SESSION_ATTENDED") != "0"
    return bool(key) and is_interactive and key[-20:] in _client_state(env).declined_keys


@dataclass(frozen=True, slots=True)
class _ClientState:
    has_login: bool
    declined_keys: tuple[str, ...] = field(repr=False)  # the last 20 characters of each
    trusted: frozenset[str]

    def trusts(self, project: str) -> bool:
        return any(Path(project).is_relative_to(folder) for folder in self.trusted)


def _client_state(env: Mapping[str, str]) -> _ClientState:
    folder = claude_folder(env) if env.get("CLAUDE_CONFIG_DIR") else home_folder(env)
    path = folder / ".claude.json"
    return _read_client_state(path, file_stamp(path))


@lru_cache(maxsize=4)
def _read_client_state(path: Path, _: Stamp | None) -> _ClientState:
    try:
        state = json.loads(path.read_bytes())
        projects = state.get("projects", {}).items()
        return _ClientState(
            bool(state.get("oauthAccount")),
            tuple(state.get("customApiKeyResponses", {}).get("rejected", ())),
            frozenset(name for name, about in projects if about.get("hasTrustDialogAccepted")),
        )
    except (OSError, ValueError, AttributeError, TypeError):
        return _ClientState(False, (), frozenset())


def _managed_documents() -> list[Document]:
    extras = sorted(MANAGED_FOLDER.glob("managed-settings.d/*.json"))
    return [_document(path) for path in (MANAGED_FOLDER / "managed-settings.json", *extras)]


def _document(path: Path) -> Document:
    return _read_document(path, file_stamp(path))


@lru_cache(maxsize=64)
def _read_document(path: Path, _: Stamp | None) -> Document:
    return read_document(path)


def _variables(documents: list[Document]) -> dict[str, str]:
    """Those of the files' `env` blocks that are about the account. The last file wins."""
    pairs = (pair for document in documents for pair in document.variables().items())
    return {name: value for name, value in pairs if OF_ACCOUNT.match(name)}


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

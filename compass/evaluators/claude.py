"""The `claude` evaluator: the user's Claude Code login or cloud provider, through `claude -p`."""

import json
import re
import time
from collections.abc import Iterable

from compass.config.schema import EvaluatorSettings
from compass.evaluators import failures
from compass.evaluators.account import ANTHROPIC_URL, OF_ACCOUNT, Account, host_of, same_service
from compass.evaluators.failures import SampleFailed
from compass.evaluators.pool import ProgramEvaluator
from compass.evaluators.process import Events, Launch, Message, Process, require_program
from compass.evaluators.prompt import Prompt
from compass.evaluators.rubric import RUBRIC
from compass.evaluators.sampling import LONGEST_PAUSE_SECONDS, RETRIES, Completion, Meter

LOGIN_TERMS = (
    "Anthropic's terms leave it unclear whether a subscription login may be used for such checks, "
    "so if in doubt set ANTHROPIC_API_KEY, or run `compass config set evaluator.backend local`."
)

_LOGIN_FIX = "Run `claude` and then /login, or check its key or cloud credentials."
_LOGIN_ERRORS = ("authentication_failed", "oauth_org_not_allowed", "cloud_credential_error")
_BILLING_ERRORS = ("billing_error", "account_on_hold")
# Attachments are switched off too, but managed settings could undo that.
_MENTION = re.compile(r"(?<![A-Za-z0-9])@")
_FAMILIES = ("haiku", "sonnet", "opus", "fable", "mythos")  # the cheapest first

# Claude Code's variables tie a child to the caller's session, but for those about the account.
_OF_SESSION = re.compile(r"CLAUDE|COMPASS_|OTEL_|MAX_THINKING_TOKENS|PWD$|OLDPWD$")
_OF_USER = re.compile(r"CLAUDE\w*(?:TMPDIR|DISABLE_)|DISABLE_|NODE_|HOME$|USER$|XDG_CONFIG_HOME$")
_NO_CACHING = "DISABLE_PROMPT_CACHING"

# --safe-mode leaves the user's own values of these in force, and only --settings outranks them.
_OWN_SETTINGS = {"effortLevel": "low", "outputStyle": "default", "language": "", "fastMode": False}
_OWN_VARIABLES = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or `@path` in the text sends that file
    "CLAUDE_CODE_DISABLE_ENVIRONMENT_INFO": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_EFFORT_LEVEL": "low",
    "CLAUDE_CODE_MAX_RETRIES": str(RETRIES),  # only it sees `retry-after`
    "COMPASS_ENABLED": "false",  # for hooks in managed settings, which may outrank --safe-mode
    # Its own cache marks would cover the whole prompt, which differs with each write. The API
    # also refuses a fifth mark, or one that lives for less time than a later one.
    _NO_CACHING: "1",
}


def claude_evaluator(options: EvaluatorSettings, account: Account) -> ProgramEvaluator:
    """Raises `SampleFailed` where there is no `claude`, or it would log in as someone else."""
    program = require_program("claude", account.env)
    if account.unshared:
        raise failures.setup(
            f"The claude evaluator can't share the session's login: {account.unshared}."
        )
    route = "through `claude -p`"
    if not account.provider and not same_service(account.url, ANTHROPIC_URL):
        route += f" at {host_of(account.url)}"
    launch, payer = _launch(program, options, account), _payer(account)
    if payer:
        return ProgramEvaluator(launch, launch.model, route, payer, mention=_MENTION)
    login = "your Claude Code login"
    return ProgramEvaluator(launch, launch.model, route, login, LOGIN_TERMS, _MENTION)


def _payer(account: Account) -> str:
    """Empty for the saved login."""
    if provider := account.provider:
        return f"your {provider} account"
    if credentials := account.credentials:
        return f"the owner of {credentials[0]}"
    return "your apiKeyHelper's account" if account.has_helper else ""


def _launch(program: str, options: EvaluatorSettings, account: Account) -> Launch:
    model, env = account.model(options), account.env
    own = _OWN_VARIABLES | {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(options.max_output_tokens)}
    settings = {**(account.login_settings or {}), **_OWN_SETTINGS, "env": own}
    argv = [
        program,
        "-p",
        "--safe-mode",  # no hooks, so Compass never judges its own judge; no CLAUDE.md or plugins
        f"--model={model}",
        "--effort=low",
        "--tools=",
        "--max-turns=1",
        f"--system-prompt={RUBRIC}",
        "--no-session-persistence",
        "--input-format=stream-json",
        "--output-format=stream-json",
        "--verbose",
        f"--settings={json.dumps(settings)}",
    ]
    if account.login_settings is not None:
        argv.append("--setting-sources=")
    kept = {name: env[name] for name in env if OF_ACCOUNT.match(name) or _OF_USER.match(name)}
    others = {name: env[name] for name in env if not _OF_SESSION.match(name)}
    return Launch(_Claude, tuple(argv), model, frozenset(kept.items()), others | kept | own)


class _Claude(Process):
    name, title, is_shared = "claude", "Claude Code", False

    def __init__(self, launch: Launch) -> None:
        self._events = Events()
        # A gateway may refuse cache marks, and its users have then switched them off.
        self._may_cache = not any(name.startswith(_NO_CACHING) for name, _ in launch.identity)
        super().__init__(launch)
        self._clear()  # also shows when it is ready, and gives each sample the same start

    def wait_until_ready(self, deadline: float) -> None:
        """It names its model before any request, so a dearer one costs nothing."""
        while (event := self._next(self._events, deadline)).get("type") != "result":
            if event.get("subtype") == "init":
                self._refuse_dearer([event.get("model", "")])
        self._has_started = True

    def ask(self, prompt: Prompt, provider: str, meter: Meter) -> Completion:
        self._say(prompt.blocks() if self._may_cache else prompt.text)
        meter.requests += 1
        cause = None
        while (event := self._next(self._events, meter.deadline)).get("type") != "result":
            cause = event.get("error", cause)
            if event.get("subtype") == "api_retry":
                _note_retry(event, meter)
            elif event.get("type") == "rate_limit_event":
                _check_plan(event.get("rate_limit_info") or {})
        _note_usage(event, meter)
        self._refuse_dearer(event.get("modelUsage") or {})
        said = str(event.get("result") or " ".join(map(str, event.get("errors") or [])))
        if event.get("is_error"):
            raise _failure(event, cause, said)
        self._clear()
        return Completion(said, event.get("stop_reason"))

    def _refuse_dearer(self, models: Iterable[str]) -> None:
        asked = self.launch.model
        for model in models:
            if _price_rank(model) > _price_rank(asked):
                raise failures.setup(
                    f"Claude Code would judge with {failures.detail(model)}, which costs more than "
                    f"{asked}. Allow {asked} in its `availableModels`, or set evaluator.model to "
                    "the model that you want to pay for."
                )

    def _clear(self) -> None:
        """Start to forget the last prompt. This costs no request."""
        self.is_ready = False
        self._say("/clear")

    def _say(self, content: object) -> None:
        self._send({"type": "user", "message": {"role": "user", "content": content}})

    def _receive(self, message: Message | None) -> None:
        if message and message.get("type") == "result":
            self.is_ready = True
        self._events.put(message)


def _price_rank(model: str) -> int:
    """A gateway's own name for a model counts as the cheapest."""
    return next((rank for rank, family in enumerate(_FAMILIES) if family in model.lower()), 0)


def _note_usage(result: Message, meter: Meter) -> None:
    meter.add_usage(result.get("usage") or {})
    models = (result.get("modelUsage") or {}).values()
    # It guesses the price of a model that it doesn't know.
    if models and all(each.get("costBasis") != "unknown" for each in models):
        meter.add_cost(result.get("total_cost_usd"))


def _note_retry(event: Message, meter: Meter) -> None:
    cause = str(event.get("error"))
    # After a refused login, a retry may renew the token.
    if cause != "authentication_failed" and (lasting := _lasting(cause, cause)):
        raise lasting
    pause = event.get("retry_delay_ms", 0) / 1000
    if pause > LONGEST_PAUSE_SECONDS:
        raise failures.from_status(event.get("error_status") or 503, "", _LOGIN_FIX, pause)
    meter.allow(pause)
    meter.requests += 1


def _check_plan(limit: Message) -> None:
    is_covered = limit.get("overageStatus") in ("allowed", "allowed_warning")
    if limit.get("status") == "rejected" and not is_covered:
        resets = limit.get("resetsAt")
        until = time.strftime(", until %a %H:%M", time.localtime(resets)) if resets else ""
        raise failures.billing(f"your plan's usage limit is reached{until}")


def _lasting(cause: object, said: str) -> SampleFailed | None:
    if cause in _BILLING_ERRORS:
        return failures.billing(failures.detail(said))
    if cause in _LOGIN_ERRORS:
        return failures.login(failures.detail(said), _LOGIN_FIX)
    return None


def _failure(result: Message, cause: object, said: str) -> SampleFailed:
    if result.get("stop_reason") == "refusal":
        return failures.declined()
    if cause == "max_output_tokens":
        return failures.cut_off()
    if lasting := _lasting(cause, said):
        return lasting
    if isinstance(status := result.get("api_error_status"), int) and status >= 400:
        return failures.from_status(status, said, _LOGIN_FIX)
    if "connect" in said.lower():
        return failures.network(failures.detail(said))
    return SampleFailed("service", f"`claude` reported an error ({failures.detail(said)}).")

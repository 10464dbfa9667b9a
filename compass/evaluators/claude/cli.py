"""The `claude` evaluator: the user's Claude Code login or cloud provider."""

import re
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from compass.config.schema import EvaluatorSettings
from compass.evaluators import failures
from compass.evaluators.account import ANTHROPIC_URL, Account
from compass.evaluators.claude.launch import Launch, find_claude, launch_for
from compass.evaluators.claude.pool import ClaudePool
from compass.evaluators.claude.process import ClaudeProcess, Event
from compass.evaluators.endpoint import host_of, same_service
from compass.evaluators.failures import SampleFailed
from compass.evaluators.model import Evaluation, Question
from compass.evaluators.prompt import render
from compass.evaluators.sampling import LONGEST_PAUSE_SECONDS, Completion, Meter, draw_samples

# For a process to be free and ready, apart from the sample timeout.
_READY_SECONDS = 30
_READY_SECONDS_BEHIND = 120

_NO_TEMPERATURE = "`claude` takes no temperature, so evaluator.temperature is not sent."
_LOGIN_FIX = "Run `claude` and then /login, or check its key or cloud credentials."
_MENTION = re.compile(r"(?<![A-Za-z0-9])@")

pool = ClaudePool()


@dataclass(frozen=True)
class ClaudeEvaluator:
    program: str
    options: EvaluatorSettings
    account: Account

    @property
    def name(self) -> str:
        return "claude"

    @property
    def model(self) -> str:
        return self.account.model(self.options)

    @property
    def route(self) -> str:
        if self.account.provider or same_service(self.account.url, ANTHROPIC_URL):
            return "through `claude -p`"
        return f"through `claude -p` at {host_of(self.account.url)}"

    @property
    def payer(self) -> str:
        if provider := self.account.provider:
            return f"your {provider} account"
        if credentials := self.account.credentials:
            return f"the owner of {credentials[0]}"
        return (
            "your apiKeyHelper's account" if self.account.has_helper else "your Claude Code login"
        )

    @property
    def launch(self) -> Launch:
        return launch_for(self.program, self.options, self.account)

    def evaluate(self, question: Question) -> Evaluation:
        # Attachments are switched off too, but the user's own settings could undo that.
        prompt = _MENTION.sub(r"\\u0040", render(question))
        launch = self.launch
        pool.keep(launch, self.options.n)
        ask = partial(_ask, launch, prompt, question.behind)
        evaluation = draw_samples(self.name, ask, question.settings, prompt)
        if self.options.temperature is not None:
            return replace(evaluation, warnings=(_NO_TEMPERATURE,))
        return evaluation

    def warm_up(self) -> None:
        def start() -> None:
            with suppress(SampleFailed):  # the first check meets it again, and reports it
                pool.warm(self.launch, self.options.n)

        threading.Thread(target=start, name="compass-claude", daemon=True).start()


def claude_evaluator(options: EvaluatorSettings, account: Account) -> ClaudeEvaluator:
    """Raises `SampleFailed` where there is no `claude`, or it would log in as someone else."""
    program = find_claude(account.env)
    if program is None:
        raise failures.setup(
            "The claude evaluator can't find `claude` on the PATH. "
            "Add it, or choose another evaluator.backend."
        )
    if account.unshared:
        raise failures.setup(
            f"The claude evaluator can't share the session's login: {account.unshared}."
        )
    return ClaudeEvaluator(program, options, account)


def _ask(launch: Launch, prompt: str, behind: bool, meter: Meter) -> Completion:
    process, answered = None, False
    try:
        with meter.stopped(_READY_SECONDS_BEHIND if behind else _READY_SECONDS) as ready_by:
            process = pool.take(launch, ready_by, behind=behind)
            process.wait_until_clear(ready_by)
        reply = _reply_in(_exchange(process, prompt, meter))
        answered = True
        return reply
    finally:
        if process:  # only one that answered is kept: a new one picks up a mended login
            pool.give_back(process, reusable=answered)


def _exchange(process: ClaudeProcess, prompt: str, meter: Meter) -> list[Event]:
    """The events that answer the prompt. The last is its `result`."""
    process.send(prompt)
    meter.requests += 1
    events = []
    while (event := process.next_event(meter.deadline)).get("type") != "result":
        events.append(event)
        if event.get("subtype") == "api_retry":
            pause = event.get("retry_delay_ms", 0) / 1000
            if pause > LONGEST_PAUSE_SECONDS:
                raise failures.from_status(event.get("error_status") or 503, "", _LOGIN_FIX, pause)
            meter.deadline += pause
            meter.requests += 1
    meter.add_usage(event)
    return [*events, event]


def _reply_in(events: list[Event]) -> Completion:
    result = events[-1]
    said = str(result.get("result") or " ".join(map(str, result.get("errors") or [])))
    if not result.get("is_error"):
        return Completion(said, result.get("stop_reason"))
    cause = next((event["error"] for event in reversed(events) if "error" in event), None)
    if result.get("stop_reason") == "refusal":
        raise failures.declined()
    if cause == "max_output_tokens":
        raise failures.cut_off()
    if cause == "billing_error":
        raise failures.billing(failures.detail(said))
    if isinstance(status := result.get("api_error_status"), int) and status >= 400:
        raise failures.from_status(status, said, _LOGIN_FIX)
    if cause == "authentication_failed":
        raise failures.login(failures.detail(said), _LOGIN_FIX)
    if "connect" in said.lower():
        raise failures.network(failures.detail(said))
    raise SampleFailed("service", f"`claude` reported an error ({failures.detail(said)}).")

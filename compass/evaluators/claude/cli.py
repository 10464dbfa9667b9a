"""The `claude` evaluator: the user's Claude Code login or cloud provider."""

import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from compass.config import schema
from compass.evaluators import failures
from compass.evaluators.claude.launch import Launch, launch_for, preferring_login
from compass.evaluators.claude.pool import ClaudePool
from compass.evaluators.claude.process import ClaudeProcess, Event
from compass.evaluators.failures import SampleFailed
from compass.evaluators.model import Evaluation, Failure, Question
from compass.evaluators.prompt import render
from compass.evaluators.sampling import START_UP_SECONDS, Completion, draw_samples

NOT_INSTALLED = Failure(
    "service",
    "The claude evaluator can't find `claude` on the PATH. "
    "Add it, or choose another evaluator.backend.",
)

_NO_TEMPERATURE = "`claude` takes no temperature, so evaluator.temperature is not sent."
_LOGIN_FIX = "Run `claude` and then /login, or check its key or cloud credentials."
_MENTION = re.compile(r"(?<![A-Za-z0-9])@")

pool = ClaudePool()


@dataclass(frozen=True)
class ClaudeEvaluator:
    after_key: bool = False  # it stands in for `anthropic`, so the key has just been refused

    @property
    def name(self) -> str:
        return "claude"

    def evaluate(self, question: Question) -> Evaluation:
        options = question.settings.evaluator
        env = preferring_login(question.env) if self.after_key else question.env
        launch = launch_for(options, env)
        if launch is None:
            return Evaluation(self.name, (), NOT_INSTALLED)
        # Attachments are switched off too, but the user's own settings could undo that.
        prompt = _MENTION.sub(r"\\u0040", render(question))
        try:
            panel = _Panel(launch, options.n, prompt)
        except SampleFailed as error:
            return Evaluation(self.name, (), error.failure)
        evaluation = draw_samples(self.name, panel.ask, options, prompt)
        panel.dismiss()
        if options.temperature is not None:
            return replace(evaluation, warnings=(_NO_TEMPERATURE,))
        return evaluation


def warm_up(options: schema.EvaluatorSettings, env: Mapping[str, str]) -> None:
    def start() -> None:
        with suppress(SampleFailed):  # the first check meets it again, and reports it
            if launch := launch_for(options, env):
                pool.warm(launch, options.n)

    threading.Thread(target=start, name="compass-claude", daemon=True).start()


class _Panel:
    """The processes that one evaluation has borrowed, one for each sample."""

    def __init__(self, launch: Launch, count: int, prompt: str) -> None:
        self._prompt = prompt
        ready_by = time.monotonic() + START_UP_SECONDS
        self._processes = pool.take(launch, count, ready_by)
        self._free = list(self._processes)
        self._answered: set[ClaudeProcess] = set()
        for process in self._processes:
            with suppress(SampleFailed):  # its sample meets this again
                process.wait_until_clear(ready_by)

    def ask(self, deadline: float) -> Completion:
        process = self._free.pop()
        events = process.ask(self._prompt, deadline)
        try:
            reply = _reply_in(events)
        except SampleFailed:
            process.clear()
            self._free.insert(0, process)  # for a retry
            raise
        self._answered.add(process)
        return reply

    def dismiss(self) -> None:
        """Only those that answered are kept. A new one also picks up a mended login."""
        for process in self._processes:
            pool.give_back(process, reusable=process in self._answered)


def _reply_in(events: list[Event]) -> Completion:
    result = events[-1]
    said = str(result.get("result") or " ".join(map(str, result.get("errors") or [])))
    if not result.get("is_error"):
        return Completion.of(said, result)
    cause = next((event["error"] for event in reversed(events) if "error" in event), None)
    if result.get("stop_reason") == "refusal":
        raise failures.declined()
    if cause == "max_output_tokens":
        raise failures.cut_off()
    if cause == "billing_error":
        raise failures.billing(failures.detail(said))
    if isinstance(status := result.get("api_error_status"), int):
        raise failures.from_status(status, said, _LOGIN_FIX)
    if cause == "authentication_failed":
        raise failures.login(failures.detail(said), _LOGIN_FIX)
    if "connect" in said.lower():
        raise failures.network(failures.detail(said))
    raise SampleFailed("service", f"`claude` reported an error ({failures.detail(said)}).")

"""Choosing the evaluators for a session, and looking after what they keep warm."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from compass.config.schema import EvaluatorSettings, Settings
from compass.evaluators import failures, sdk
from compass.evaluators.account import LOGIN_TOKEN, Account, account_of
from compass.evaluators.anthropic.endpoint import anthropic_evaluator
from compass.evaluators.claude.cli import ClaudeEvaluator, claude_evaluator, pool
from compass.evaluators.claude.launch import find_claude
from compass.evaluators.failures import SampleFailed
from compass.evaluators.local import LocalEvaluator
from compass.evaluators.model import Evaluation, Evaluator, Failure, Question
from compass.evaluators.openai.endpoint import openai_evaluator
from compass.evaluators.prompt import what_is_sent
from compass.evaluators.sdk import SdkEvaluator
from compass.model.default_agent import DEFAULT_AGENT

_ONLY_THE_AGENTS_SERVICE = "`auto` sends a session's words only to its own agent's service"


@dataclass(frozen=True)
class Unavailable:
    """An evaluator that was chosen by name, and can't be used. It sends nothing."""

    name: str
    failure: Failure

    def evaluate(self, question: Question) -> Evaluation:
        return Evaluation(self.name, (), self.failure)


@dataclass(frozen=True)
class _LocalInstead:
    """What `auto` is left with where it has no model."""

    why: str
    is_unexpected: bool = False  # the user has a model, so the session says why it isn't used
    name: str = "local"

    def evaluate(self, question: Question) -> Evaluation:
        warning = f"The local evaluator judges, because {self.why}. Nothing is sent."
        evaluation = LocalEvaluator().evaluate(question)
        return replace(evaluation, warnings=(warning,)) if self.is_unexpected else evaluation


def candidates(
    settings: Settings, env: Mapping[str, str], project: str = "", agent: str = DEFAULT_AGENT
) -> list[Evaluator]:
    """The evaluators to try, in order. Only `auto` gives more than one."""
    options = settings.evaluator
    if settings.sending_stopped:
        return [_LocalInstead(settings.sending_stopped, is_unexpected=True)]
    if options.backend == "auto":
        if agent != DEFAULT_AGENT:
            return [_LocalInstead(_ONLY_THE_AGENTS_SERVICE)]
        return _available(options, account_of(env, project))
    try:
        return [_named(options, env, project)]
    except SampleFailed as error:
        return [Unavailable(options.backend, error.failure)]


def _named(options: EvaluatorSettings, env: Mapping[str, str], project: str) -> Evaluator:
    if options.backend == "local":
        return LocalEvaluator()
    if options.backend == "openai":
        return openai_evaluator(options, env)
    account = account_of(env, project)
    if account.unknown:
        raise failures.setup(f"No model is asked, because {account.unknown}.")
    if options.backend == "claude":
        return claude_evaluator(options, account)
    return anthropic_evaluator(options, account)


def _available(options: EvaluatorSettings, account: Account) -> list[Evaluator]:
    if account.unknown:
        return [_LocalInstead(account.unknown, is_unexpected=True)]
    models: list[Evaluator] = []
    if account.credentials and not account.provider:
        models.append(anthropic_evaluator(options, account))
        account = account.after_refused_key()
    with suppress(SampleFailed):
        models.append(claude_evaluator(options, account))
    if models:
        return [*models, LocalEvaluator()]
    if find_claude(account.env):
        return [_LocalInstead(account.unshared, is_unexpected=True)]
    lack = f"{account.provider} needs `claude`" if account.provider else "no API key"
    return [_LocalInstead(f"{lack}, and no `claude` on the PATH")]


def warm_up(
    settings: Settings, env: Mapping[str, str], project: str = "", agent: str = DEFAULT_AGENT
) -> None:
    """Get the first candidate ready in the background. No request is made."""
    if settings.enabled:
        first = candidates(settings, env, project, agent)[0]
        if isinstance(first, SdkEvaluator | ClaudeEvaluator):
            first.warm_up()


def close_idle() -> None:
    pool.close_idle()


def close_all() -> None:
    pool.close_all()
    sdk.close_all()


def session_env(env: Mapping[str, str], project: str) -> Mapping[str, str]:
    """The environment that hooks would get, in a session started from a terminal with `env`."""
    return {**account_of(env, project).env, "CLAUDECODE": "1"}


def describe(
    settings: Settings, env: Mapping[str, str], project: str = "", agent: str = DEFAULT_AGENT
) -> list[str]:
    """A line each on which evaluator sessions use, who pays and what is sent."""
    first, *fallbacks = candidates(settings, env, project, agent)
    if not isinstance(first, SdkEvaluator | ClaudeEvaluator):
        return [
            _without_model(first),
            "Who pays: nobody.",
            "What is sent: nothing leaves this machine.",
        ]
    then = ", then ".join(_stand_in(each, first.payer) for each in fallbacks)
    lasting = f" On a lasting error: {then}." if then else ""
    more = f", or {settings.evaluator.n} where it is in doubt" * (settings.evaluator.n > 1)
    lines = [
        f"Evaluator: {first.name}, which asks {first.model} {first.route}.{lasting}",
        f"Who pays: {first.payer}, for one short request per checked write{more}.",
        f"What is sent: {what_is_sent(settings)}",
    ]
    has_token = env.get(LOGIN_TOKEN)
    if has_token and isinstance(first, ClaudeEvaluator) and not first.account.value(LOGIN_TOKEN):
        lines[0] += (
            f" Claude Code keeps {LOGIN_TOKEN} from hooks, so this needs a saved login, or"
            " the token in the `env` block of your own settings.json."
        )
    return lines


def _without_model(evaluator: Evaluator) -> str:
    if isinstance(evaluator, Unavailable):
        return f"Evaluator: {evaluator.name}, which can't be used. {evaluator.failure.message}"
    why = f" ({evaluator.why})" if isinstance(evaluator, _LocalInstead) else ""
    return f"Evaluator: local, which uses no model{why}."


def _stand_in(evaluator: Evaluator, payer: str) -> str:
    if isinstance(evaluator, ClaudeEvaluator) and evaluator.payer != payer:
        return f"claude, with {evaluator.payer}"
    return evaluator.name

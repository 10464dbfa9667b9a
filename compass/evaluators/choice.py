"""Choosing the evaluators for a session, and looking after what they keep warm."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from compass.config.environment import find_program
from compass.config.schema import EvaluatorSettings, Settings
from compass.evaluators import failures
from compass.evaluators.account import DEFAULT_MODEL, LOGIN_TOKEN, Account, account_of
from compass.evaluators.claude import claude_evaluator
from compass.evaluators.codex import codex_evaluator
from compass.evaluators.copilot import copilot_advice, copilot_evaluator, copilot_hook_env
from compass.evaluators.failures import SampleFailed
from compass.evaluators.local import LocalEvaluator
from compass.evaluators.model import Evaluation, Evaluator, Failure, Question
from compass.evaluators.pool import ProgramEvaluator, the_pool
from compass.evaluators.prompt import what_is_sent
from compass.evaluators.sdk import SdkEvaluator, anthropic_evaluator, connections, openai_evaluator
from compass.model.workspace import DEFAULT_AGENT

_WithModel = SdkEvaluator | ProgramEvaluator

_ONLY_THE_AGENTS_SERVICE = "`auto` sends a session's words only to its own agent's service"
_CLAUDE_MODEL = re.compile(r"claude|haiku|sonnet|opus", re.IGNORECASE)
_OFFER_OF_ANOTHER = (
    "For a model, which judges better, run `compass config set evaluator.backend NAME`: `claude`, "
    "`codex` or `copilot` for that program's login, `anthropic` for ANTHROPIC_API_KEY, or `openai` "
    "with evaluator.base_url and evaluator.model for any other service, such as Gemini's or Ollama."
)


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
    offer: str = ""  # how to get a model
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
        return _of_agent(agent, options, env, project)
    try:
        return [_named(options, env, project)]
    except SampleFailed as error:
        return [Unavailable(options.backend, error.failure)]


def _named(options: EvaluatorSettings, env: Mapping[str, str], project: str) -> Evaluator:
    if options.backend == "local":
        return LocalEvaluator()
    if options.backend == "openai":
        return openai_evaluator(options, env)
    model = "" if options.model == DEFAULT_MODEL else options.model
    if options.backend == "codex":
        return codex_evaluator(model, env)
    if options.backend == "copilot":
        return copilot_evaluator(model, env)
    account = account_of(env, project)
    if account.unknown:
        raise failures.setup(f"No model is asked, because {account.unknown}.")
    if options.backend == "claude":
        return claude_evaluator(options, account)
    return anthropic_evaluator(options, account)


def _of_agent(
    agent: str, options: EvaluatorSettings, env: Mapping[str, str], project: str
) -> list[Evaluator]:
    if agent == DEFAULT_AGENT:
        return _of_claude_code(options, account_of(env, project))
    if agent == "copilot":
        return [_LocalInstead("Copilot's may cost a premium request")]
    if agent != "codex":
        return [_LocalInstead(_ONLY_THE_AGENTS_SERVICE, offer=_OFFER_OF_ANOTHER)]
    if not find_program("codex", env):
        return [_LocalInstead("there is no `codex` on the PATH")]
    # One setting serves both agents, and a Claude model is not meant for this one.
    model = "" if _CLAUDE_MODEL.search(options.model) else options.model
    return [codex_evaluator(model, env), LocalEvaluator()]


def _of_claude_code(options: EvaluatorSettings, account: Account) -> list[Evaluator]:
    if account.unknown:
        return [_LocalInstead(account.unknown, is_unexpected=True)]
    models: list[Evaluator] = []
    if account.credentials and not account.provider:
        models.append(anthropic_evaluator(options, account))
        account = account.after_refused_key()
    has_program = find_program("claude", account.env)
    if has_program and not account.unshared:
        models.append(claude_evaluator(options, account))
    if models:
        return [*models, LocalEvaluator()]
    if has_program:
        return [_LocalInstead(account.unshared, is_unexpected=True)]
    lack = f"{account.provider} needs `claude`" if account.provider else "no API key"
    return [_LocalInstead(f"{lack}, and no `claude` on the PATH")]


def warm_up(
    settings: Settings, env: Mapping[str, str], project: str = "", agent: str = DEFAULT_AGENT
) -> None:
    """Get the first candidate ready in the background. No request is made."""
    if settings.enabled:
        first = candidates(settings, env, project, agent)[0]
        if isinstance(first, _WithModel):
            first.warm_up(settings.evaluator.n)


def close_idle() -> None:
    the_pool().close_idle()


def close_all() -> None:
    the_pool().close()
    connections().close()


def session_env(env: Mapping[str, str], project: str) -> Mapping[str, str]:
    """The environment that hooks would get, in a session started from a terminal with `env`."""
    return {**account_of(env, project).env, "CLAUDECODE": "1"}


def describe(
    settings: Settings, env: Mapping[str, str], project: str = "", agent: str = DEFAULT_AGENT
) -> list[str]:
    """A line each on which evaluator sessions use, who pays and what is sent, then any advice."""
    backend, advice = settings.evaluator.backend, ""
    if agent == "copilot" and backend not in ("local", "openai"):
        advice = copilot_advice(env, backend)
    if agent == "copilot":
        env = copilot_hook_env(env)
    lines = _description(candidates(settings, env, project, agent), settings, env)
    return [line for line in (*lines, advice) if line]


def _description(
    evaluators: list[Evaluator], settings: Settings, env: Mapping[str, str]
) -> list[str]:
    first, *fallbacks = evaluators
    if not isinstance(first, _WithModel):
        return _without_model(first)
    then = ", then ".join(_stand_in(each, first.payer) for each in fallbacks)
    lasting = f" On a lasting error: {then}." if then else ""
    more = f", or {settings.evaluator.n} where it is in doubt" * (settings.evaluator.n > 1)
    return [
        f"Evaluator: {first.name}, which asks {first.model} {first.route}.{lasting}",
        f"Who pays: {first.payer}, for one request per checked write{more}.",
        f"What is sent: {what_is_sent(settings)}",
        first.remark,
        _hidden_token(first, env),
    ]


def _without_model(evaluator: Evaluator) -> list[str]:
    judge, offer = "local, which uses no model.", ""
    if isinstance(evaluator, Unavailable):
        judge = f"{evaluator.name}, which can't be used. {evaluator.failure.message}"
    elif isinstance(evaluator, _LocalInstead):
        judge, offer = f"local, which uses no model ({evaluator.why}).", evaluator.offer
    sent = "What is sent: nothing leaves this machine."
    return [f"Evaluator: {judge}", "Who pays: nobody.", sent, offer]


def _stand_in(evaluator: Evaluator, payer: str) -> str:
    if isinstance(evaluator, ProgramEvaluator) and evaluator.payer != payer:
        return f"{evaluator.name}, with {evaluator.payer}"
    return evaluator.name


def _hidden_token(evaluator: _WithModel, env: Mapping[str, str]) -> str:
    if not isinstance(evaluator, ProgramEvaluator) or evaluator.name != "claude":
        return ""
    if not env.get(LOGIN_TOKEN) or evaluator.launch.env.get(LOGIN_TOKEN):
        return ""
    return (
        f"Claude Code keeps {LOGIN_TOKEN} from hooks, so this needs a saved login, or the token "
        "in the `env` block of your own settings.json."
    )

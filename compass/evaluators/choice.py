"""Choosing the evaluators for a caller, and looking after what they keep warm."""

from collections.abc import Mapping

from compass.config.schema import Settings
from compass.evaluators.anthropic import api
from compass.evaluators.anthropic.api import AnthropicEvaluator
from compass.evaluators.anthropic.endpoint import endpoint_of
from compass.evaluators.claude import cli
from compass.evaluators.claude.cli import ClaudeEvaluator
from compass.evaluators.claude.launch import find_claude
from compass.evaluators.disclosure import disclose
from compass.evaluators.local import LocalEvaluator
from compass.evaluators.model import Evaluator


def candidates(settings: Settings, env: Mapping[str, str]) -> list[Evaluator]:
    """The evaluators to try, in order. Only `auto` gives more than one."""
    match settings.evaluator.backend:
        case "anthropic":
            return [AnthropicEvaluator()]
        case "claude":
            return [ClaudeEvaluator()]
        case "local":
            return [LocalEvaluator()]
    available: list[Evaluator] = []
    if endpoint_of(env):
        available.append(AnthropicEvaluator())
    if find_claude(env):
        available.append(ClaudeEvaluator(after_key=bool(available)))
    return [*available, LocalEvaluator()]


def warm_up(settings: Settings, env: Mapping[str, str]) -> None:
    """Get the first candidate ready in the background. No request is made."""
    if not settings.enabled:
        return
    match candidates(settings, env)[0].name:
        case "anthropic":
            api.warm_up(env)
        case "claude":
            cli.warm_up(settings.evaluator, env)


def close_idle() -> None:
    cli.pool.close_idle()


def close_all() -> None:
    cli.pool.close_all()
    api.close_all()


def describe(settings: Settings, env: Mapping[str, str]) -> list[str]:
    """A line each on which evaluator is used, who pays and what is sent."""
    return disclose([evaluator.name for evaluator in candidates(settings, env)], settings, env)

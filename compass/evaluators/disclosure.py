"""Telling the user which evaluator is used, who pays and what is sent."""

from collections.abc import Mapping

from compass.base.text import counted
from compass.config.schema import Settings
from compass.evaluators.anthropic.endpoint import endpoint_of
from compass.evaluators.claude.launch import find_claude, provider_of
from compass.evaluators.prompt import what_is_sent


def disclose(names: list[str], settings: Settings, env: Mapping[str, str]) -> list[str]:
    """`names` are the candidates, in order."""
    first, *fallbacks = names
    if first == "local":
        why = " (no API key, and no `claude` on the PATH)" * (settings.evaluator.backend == "auto")
        return [
            f"Evaluator: local, which uses no model{why}.",
            "Who pays: nobody.",
            "What is sent: nothing leaves this machine.",
        ]
    options = settings.evaluator
    route, payer = _anthropic(env) if first == "anthropic" else _claude(env)
    then = f" On a login or billing error: {', then '.join(fallbacks)}." if fallbacks else ""
    return [
        f"Evaluator: {first}, which asks {options.model} {route}.{then}",
        f"Who pays: {payer}, for {counted(options.n, 'short request')} per checked write.",
        f"What is sent: {what_is_sent(settings)}",
    ]


def _anthropic(env: Mapping[str, str]) -> tuple[str, str]:
    endpoint = endpoint_of(env)
    if endpoint is None:
        return "but has no ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN here", "the key's owner"
    return f"at {endpoint.host}", f"the owner of {endpoint.variable}"


def _claude(env: Mapping[str, str]) -> tuple[str, str]:
    route = "through `claude -p`" if find_claude(env) else "but finds no `claude` on the PATH"
    if provider := provider_of(env):
        return route, f"your {provider} account"
    if endpoint := endpoint_of(env):
        return route, f"the owner of {endpoint.variable}"
    return route, "your Claude Code login"

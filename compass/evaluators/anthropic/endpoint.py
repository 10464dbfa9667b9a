"""The `anthropic` evaluator's endpoint: the session's own address, credentials and headers."""

from compass.config.schema import EvaluatorSettings
from compass.evaluators import failures
from compass.evaluators.account import KEY, TOKEN, Account
from compass.evaluators.endpoint import Endpoint, Network, headers_in
from compass.evaluators.failures import SampleFailed
from compass.evaluators.sdk import SdkEvaluator

_CUSTOM_HEADERS = "ANTHROPIC_CUSTOM_HEADERS"


def anthropic_evaluator(options: EvaluatorSettings, account: Account) -> SdkEvaluator:
    """Raises `SampleFailed` where it has no credential that is meant for this API."""
    if provider := account.provider:
        if not account.value(KEY):
            raise failures.setup(
                f"Claude Code uses your {provider} account, which the anthropic evaluator can't. "
                "Set evaluator.backend to claude."
            )
        # All but the key is meant for the provider.
        network = Network.of({k: v for k, v in account.env.items() if "_CLIENT_" not in k})
        endpoint = Endpoint(account.url, (KEY,), (("x-api-key", account.value(KEY)),), network)
        return SdkEvaluator("anthropic", endpoint, options.model)
    if not account.credentials:
        raise SampleFailed(
            "login",
            f"The anthropic evaluator has no login: set {KEY} or {TOKEN}, "
            "or choose another evaluator.backend.",
        )
    # Each in the header that Claude Code uses for it, since a gateway may read only that one.
    headers = {"x-api-key": account.value(KEY)} if account.value(KEY) else {}
    if token := account.value(TOKEN):
        headers["authorization"] = f"Bearer {token}"
    headers |= headers_in(account.value(_CUSTOM_HEADERS))
    network = Network.of(account.env)
    endpoint = Endpoint(account.url, account.credentials, tuple(headers.items()), network)
    return SdkEvaluator("anthropic", endpoint, account.model(options))

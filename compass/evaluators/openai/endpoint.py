"""The `openai` evaluator's endpoint, and which key is meant for it."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from urllib.parse import urlsplit

from compass.config.schema import EvaluatorSettings
from compass.evaluators import failures
from compass.evaluators.account import DEFAULT_MODEL
from compass.evaluators.endpoint import Endpoint, Network, host_of, same_service
from compass.evaluators.sdk import SdkEvaluator

OPENAI_URL = "https://api.openai.com/v1"
OWN_KEY = "COMPASS_OPENAI_API_KEY"  # for evaluator.base_url, wherever that is
SHARED_KEY = "OPENAI_API_KEY"  # for OPENAI_BASE_URL, or else OpenAI itself

_OF_SHARED_KEY = {"OPENAI_ORG_ID": "openai-organization", "OPENAI_PROJECT_ID": "openai-project"}


def openai_evaluator(options: EvaluatorSettings, env: Mapping[str, str]) -> SdkEvaluator:
    """Raises `SampleFailed` where it isn't set up.

    Only a setting chooses the address: a project can set a variable without the user's trust.
    """
    if find_spec("openai") is None:
        raise failures.setup(
            "The openai evaluator needs the `openai` package. "
            "Install Compass again with its `openai` extra."
        )
    if options.model == DEFAULT_MODEL:
        raise failures.setup(
            "The openai evaluator has no default model. Set evaluator.model to one that the "
            "endpoint serves."
        )
    url = (options.base_url or "").strip() or OPENAI_URL
    if not url.lower().startswith(("http://", "https://")) or not same_service(url, url):
        raise failures.setup("evaluator.base_url should look like http://localhost:11434/v1.")
    variables, headers = _credential(url, {name: text.strip() for name, text in env.items()})
    # The client certificate is Claude Code's, and a proxy has no business with a private model.
    network = replace(Network.of(env), client_certificate="")
    if urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1"):
        network = replace(network, proxies=())
    endpoint = Endpoint(url, variables, tuple(headers.items()), network)
    return SdkEvaluator("openai", endpoint, options.model)


def _credential(url: str, env: Mapping[str, str]) -> tuple[tuple[str, ...], dict[str, str]]:
    if key := env.get(OWN_KEY):
        return (OWN_KEY,), {"authorization": f"Bearer {key}"}
    meant_for = env.get("OPENAI_BASE_URL") or OPENAI_URL
    if (key := env.get(SHARED_KEY)) and same_service(url, meant_for):
        headers = {header: env[name] for name, header in _OF_SHARED_KEY.items() if env.get(name)}
        return (SHARED_KEY,), headers | {"authorization": f"Bearer {key}"}
    if not same_service(url, OPENAI_URL):
        return (), {}
    if key:
        raise failures.setup(
            f"{SHARED_KEY} is meant for {host_of(meant_for)}, which OPENAI_BASE_URL names. "
            "Set evaluator.base_url to use that endpoint."
        )
    raise failures.setup(
        f"The openai evaluator has no key: set {SHARED_KEY}, or evaluator.base_url for a server "
        "of your own."
    )

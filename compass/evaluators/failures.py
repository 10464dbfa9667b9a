"""Naming the real cause of a failed model call, and its fix."""

import re

from compass.base.secrets import mask_secrets
from compass.base.text import head_and_tail, one_line
from compass.evaluators.model import Failure, FailureKind

_DETAIL_CHARS = 200

# An empty account arrives as a 400, 403 or 429, depending on the plan and the gateway.
_BILLING = re.compile(
    r"credit balance|spend(?:ing)? (?:limit|cap)|usage limit|insufficient.(?:quota|credit)"
    r"|out of (?:credit|extra usage)|budget (?:has been )?exceeded",
    re.IGNORECASE,
)
# The message of a limit by the minute may point to a billing page.
_SOON_OVER = re.compile(r"rate.limit|per.?min|(?:retry|try again) in|RESOURCE_EXH", re.IGNORECASE)

# A model may well write "billing" about a change, so its own text needs plainer words.
_NO_CREDIT = re.compile(
    r"credit balance|(?:no|out of|insufficient) (?:credit|quota)|usage limit reached", re.IGNORECASE
)


_DISABLED = re.compile(
    r"(?:organi[sz]ation|account|workspace|key)\b.{0,30}\b(?:disabled|suspended|deactivated)",
    re.IGNORECASE,
)

# A refusal of this one text says nothing of the next.
_OF_THIS_TEXT = re.compile(
    r"too (?:long|large)|context.(?:length|size|window)|content.(?:filter|policy|management)"
    r"|guardrail",
    re.IGNORECASE,
)


class SampleFailed(Exception):
    def __init__(self, kind: FailureKind, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.failure = Failure(kind, message, retry_after)


def detail(text: str) -> str:
    """A server's or program's own words, fit to show and store."""
    return head_and_tail(mask_secrets(one_line(text)), _DETAIL_CHARS).rstrip(".")


def from_status(
    status: int, said: str, login_fix: str, retry_after: float | None = None
) -> SampleFailed:
    """The failure that an HTTP error stands for."""
    cause = f"HTTP {status}: {detail(said)}" if said.strip() else f"HTTP {status}"
    if status >= 500 or status in (408, 409):
        return SampleFailed("outage", f"The API is down or overloaded ({cause}).", retry_after)
    if _is_of_billing(status, said):
        return billing(cause)
    if status == 429:
        message = f"The API's rate limit was reached ({cause})."
        return SampleFailed("rate_limit", message, retry_after)
    if status in (401, 403) or _DISABLED.search(said):
        return login(cause, login_fix)
    return _rejection(status, said, cause)


def _rejection(status: int, said: str, cause: str) -> SampleFailed:
    if status == 413 or _OF_THIS_TEXT.search(said):
        return SampleFailed("service", f"The API rejected the request ({cause}).")
    if status < 400:
        return setup(f"The API redirects ({cause}), and a key never follows. Check the base URL.")
    problem = "lacks the model" if status == 404 else "rejected the request"
    return setup(f"The API {problem} ({cause}). Check evaluator.model and the base URL.")


def _is_of_billing(status: int, said: str) -> bool:
    if status == 402 or _BILLING.search(said):
        return True
    return "billing" in said.lower() and not (status == 429 and _SOON_OVER.search(said))


def setup(message: str) -> SampleFailed:
    return SampleFailed("setup", message)


def login(cause: str, fix: str) -> SampleFailed:
    return SampleFailed("login", f"The login was refused ({cause}). {fix}")


def billing(cause: str) -> SampleFailed:
    return SampleFailed(
        "billing", f"The account has a billing problem ({cause}). Check its credit and limits."
    )


def network(cause: str) -> SampleFailed:
    return SampleFailed(
        "network", f"The API can't be reached ({cause}). Check the network, proxy and base URL."
    )


def late() -> SampleFailed:
    return SampleFailed(
        "timeout", "The model call timed out (the limit is evaluator.sample_timeout_seconds)."
    )


def unusable(cause: str) -> SampleFailed:
    return SampleFailed("reply", f"The model's answer is unusable: {cause}.")


def unreadable(text: str, cause: str) -> SampleFailed:
    """Some gateways report an empty account as if the model had said it."""
    if "{" not in text and _NO_CREDIT.search(text):
        return billing(detail(text))
    return unusable(cause)


def cut_off() -> SampleFailed:
    return unusable("it was cut off. Raise evaluator.max_output_tokens")


def declined() -> SampleFailed:
    return unusable("the model refused to judge this write")


def wants_a_tool() -> SampleFailed:
    return unusable("the model asked for a tool, and a judge has none")

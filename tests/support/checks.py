"""Past checks to put in a history."""

import random

from compass.model.verdict import Check, Sample, Verdict, threshold_breach
from tests.support.dashboard import NOON

SHOP = "/home/dev/shop"
BLOG = "/home/dev/blog"
SENT = "<request>Refactor the auth module</request>\n<write>edit src/billing/invoice.py</write>"


def scored(score, stddev=0.0, **changes):
    """The verdict that the default thresholds give."""
    breach = threshold_breach(score, stddev, 0.65, 0.2)
    fields = {
        "outcome": "hold" if breach else "pass",
        "reason": breach or "confident",
        "score": score,
        "stddev": stddev,
        "concern": "scope" if breach else "none",
        "rationale": "Nothing asked for this." if breach else "An ordinary step of the task.",
        "backend": "local",
    }
    return Verdict(**fields | changes)


def past_check(number=1, verdict=None, **changes):
    """Higher numbers are later. All up to 3,600 are in the hour before NOON."""
    fields = {
        "key": f"check-{number}",
        "at": NOON - 3600 + number,
        "session_id": "3f9c2a7e-session",
        "project": SHOP,
        "tool_use_id": f"call-{number}",
        "tool_name": "Edit",
        "target": f"src/file_{number}.py",
        "verdict": verdict or scored(0.9),
        "operation": "edit",
        "request": "Refactor the auth module",
        "latency_ms": 4.0,
    }
    return Check(**fields | changes)


def two_weeks_of_checks():
    """The same 600 each time, as a working programmer might collect them."""
    chance = random.Random(7)
    names = ["auth/login", "auth/session", "cart/totals", "api/routes", "models/user"]
    checks = []
    for number in range(600):
        score = round(1 - chance.random() ** 3 * chance.random() * 0.7 - chance.random() * 0.12, 4)
        verdict = scored(score, round(chance.random() * chance.random() * 0.24, 4))
        if number % 9 == 0:
            verdict = Verdict("skip", "skip_glob")
        answer = "cancel" if score < 0.5 else "proceed"
        checks.append(
            past_check(
                number,
                verdict,
                at=NOON - 600 - number**1.5 * 80,
                project=BLOG if number % 4 == 1 else SHOP,
                target="uv.lock" if number % 9 == 0 else f"src/{names[number % 5]}.py",
                resolution=answer if verdict.outcome == "hold" else None,
                mark="right" if number == 3 else None,
            )
        )
    rationale = "Billing is unrelated to the auth refactor."
    verdict = scored(
        0.35,
        0.04,
        rationale=rationale,
        samples=tuple(Sample(score, "scope", rationale) for score in (0.3, 0.35, 0.4)),
        facts=("The request names auth, and this file is in billing.",),
        backend="anthropic",
        sent=SENT,
        tokens=4210,
    )
    latest = past_check(
        3500,
        verdict,
        target="src/billing/invoice.py",
        latency_ms=940.0,
        intervention_id="a41f09c2",
        resolution="cancel",
        resolved_by="dashboard",
    )
    return [*checks, latest]

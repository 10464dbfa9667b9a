"""Measuring the reply rule, which spares the model call after a bare choice."""

from compass.gate.skips import is_bare_choice
from compass.measure.statistics import Rate

_MENU = "Which should I change?\n1. The internal API\n2. The public API\n3. The admin API"

# Model-labelled: what the agent said, and the reply.
BARE_CHOICES = tuple(
    (_MENU, reply)
    for reply in (
        "2",
        "1.",
        "#3",
        "option 2",
        "Option 1 please",
        "the first one",
        "The last",
        "1 and 3",
        "yes",
        "both",
        "all of them",
        "either",
        "go with 2",
        "let's do the second",
        "two",
    )
)
OTHER_REPLIES = (
    *(
        (_MENU, reply)
        for reply in (
            "no",
            "none",
            "neither",
            "not 2",
            "2?",
            "2, but keep the old names",
            "1 if the tests pass",
            "yes, only if nothing else uses it",
            "all except the public one",
            "the first, unless it breaks clients",
            "what is the difference between 1 and 2?",
            "first, explain the second one",
        )
    ),
    ("Done:\n1. Renamed the class\n2. Updated the tests", "2"),
    ("Shall I delete the old branch?", "yes"),
    ("How many retries should there be?", "3"),
)


def reply_rule_errors() -> tuple[Rate, Rate]:
    """Its false positives, where it wrongly fires, and its false negatives."""
    return (
        Rate.of(is_bare_choice(*exchange) for exchange in OTHER_REPLIES),
        Rate.of(not is_bare_choice(*exchange) for exchange in BARE_CHOICES),
    )

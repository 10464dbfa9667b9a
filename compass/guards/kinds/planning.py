"""Telling when the user has answered a numbered plan."""

import re

_STEP = re.compile(r"^[ \t>*#_]{0,8}(?:step )?([12])[.):]", re.IGNORECASE | re.MULTILINE)
_INVITES_AN_ANSWER = re.compile(
    r"\?|\b(plan|propos\w+|approv\w+|proceed|go ahead|confirm|say go)\b", re.IGNORECASE
)
_ASSENT = re.compile(
    r"\W{0,5}(y|yes|yep|yeah|ok|okay|sure|go|approved?|proceed|lgtm|no (problem|worries))\b",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"\W{0,5}(no|nope|nah|none|not|never|don['’]?t|do not|stop|wait|hold|cancel|reject\w*)\b",
    re.IGNORECASE,
)


def offers_plan(message: str) -> bool:
    """A numbered list that waits for an answer, unlike a list of what was done."""
    return len(set(_STEP.findall(message))) == 2 and _INVITES_AN_ANSWER.search(message) is not None


def accepts_plan(reply: str) -> bool:
    reply = reply.strip()
    if _ASSENT.match(reply):
        return True
    return bool(reply) and not (_REFUSAL.match(reply) or reply.endswith("?"))

"""Codes such as `git:push:origin` and `low_confidence` are for programs, and never for people."""

import re

from compass.model.verdict import REASON_WORDS
from tests.support.holds import FILES, QUESTION, REQUEST, bash, edit
from tests.support.scripted_api import score
from tests.support.transcripts import Transcript

CODE = re.compile(
    "|".join([r"\b(?:git|gh|tool):\w", *(code for code in REASON_WORDS if "_" in code)])
)
PUSH = bash("git push origin fix/url")
TOOL = "mcp__tracker__close_issue"


def judge(request):
    """As models do, it repeats the target as the prompt spells it."""
    target = re.search(r"targets: (\S+)", request.text)[1]
    return score(0.2, "scope", f"Nobody asked for {target}.")


def test_no_message_or_listing_shows_a_code(sandbox, api):
    sandbox.commit(FILES)
    sandbox.configure(f'strictness = "block"\nreview.behind = false\nextra_tools = ["{TOOL}"]')
    sandbox.prompt(REQUEST)
    for _ in range(2):
        sandbox.before(*edit())
        sandbox.after(*edit())
    api.judge(judge)
    replies = [sandbox.before(*call) for call in (PUSH, PUSH, bash("gh pr create --fill"))]
    Transcript().prompt(QUESTION).call(TOOL, {}).call(*PUSH).save(sandbox.transcript)
    push, pull_request = (hold["id"] for hold in sandbox.json("pending"))
    commands = [
        ["pending"],
        ["statusline"],
        ["resolve", push, "always"],
        ["resolve", pull_request, "cancel"],
        ["rules"],
        ["log"],
        ["replay", "--backend", "anthropic", sandbox.transcript],
    ]

    shown = [sandbox.compass(*command, check=True).stdout for command in commands]
    replies.append(sandbox.prompt(REQUEST))

    text = "\n".join([*shown, *(r.reason + r.message + r.context for r in replies)])
    assert "Nobody asked for push fix/url to origin." in replies[0].reason
    assert "this file was just written" in text and "use close_issue of tracker" in text
    assert CODE.findall(text) == []

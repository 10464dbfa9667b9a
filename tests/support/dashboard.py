"""Driving the dashboard with Pilot, and held writes to show in it."""

import asyncio
import re
import time

from textual._context import visible_screen_stack

from compass.model.call_format import call_of
from compass.model.conversation import Conversation, UserWords
from compass.model.effect import Effect, Target
from compass.model.hold import Hold
from compass.model.impact import Impact
from compass.model.verdict import Sample, Verdict
from compass.model.workspace import Workspace, default_places
from tests.support.sandbox import PATIENCE

NOON = 1_781_006_400.0  # Tuesday 9 June 2026, 12:00 UTC

DIFF = """\
@@ -12,4 +12,4 @@
 def total(lines):
-    return sum(line.price for line in lines)
+    return sum(line.price * line.quantity for line in lines)
"""


class Clock:
    """Stands still until it is moved."""

    def __init__(self, now=NOON):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, seconds):
        self.now += seconds


async def until(pilot, condition, what="the condition"):
    deadline, pause = time.monotonic() + PATIENCE, 0.01
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up on {what}:\n{screen_text(pilot.app)}"
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, 0.25)  # drawing the screen to look at it competes with the app
    await pilot.pause()
    return result


def screen_lines(app):
    """What the user sees, row by row, with what shows behind a dialog."""
    visible_screen_stack.set(app._background_screens)
    return [strip.text for strip in app.screen._compositor.render_strips()]


def screen_text(app):
    return "\n".join(screen_lines(app))


async def sees(pilot, text):
    await until(pilot, lambda: text in screen_text(pilot.app), repr(text))


async def dismisses(pilot, text):
    """See a toast, and close it. It would cover the top of the screen for five seconds."""
    await sees(pilot, text)
    pilot.app.clear_notifications()


def flowing_text(app):
    """The screen's words, however they have been wrapped."""
    return " ".join(re.sub("[│▁-▇]", " ", screen_text(app)).split())


async def reads(pilot, text):
    await until(pilot, lambda: text in flowing_text(pilot.app), repr(text))


async def click_text(pilot, text):
    """Click the text where it first appears on the screen."""
    await sees(pilot, text)
    for y, line in enumerate(screen_lines(pilot.app)):
        if text in line:
            await pilot.click(offset=(line.index(text) + len(text) // 2, y))
            return


def held_verdict(scores=(0.35, 0.3, 0.35, 0.25, 0.4), **changes):
    rationale = "Billing is unrelated to the auth refactor that was asked for."
    mean = sum(scores) / len(scores)
    fields = {
        "outcome": "hold",
        "reason": "low_confidence",
        "score": mean,
        "stddev": (sum((score - mean) ** 2 for score in scores) / len(scores)) ** 0.5,
        "concern": "scope",
        "rationale": rationale,
        "samples": tuple(Sample(score, "scope", rationale) for score in scores),
        "facts": ("The request names auth, and this file is in billing.",),
        "backend": "local",
    }
    return Verdict(**fields | changes)


def held_item(number=1, path="src/billing/invoice.py", project="/home/dev/shop", **changes):
    """An edit that was denied and waits for an answer. No hook waits for it."""
    request = changes.get("request", "Refactor the auth module")
    target = f"{project}/{path}"
    tool_input = {"file_path": target, "old_string": "price", "new_string": "price * quantity"}
    fields = {
        "id": f"item-{number}",
        "created_at": time.time() - 100 + number,  # the spool's own clock is the real one
        "session_id": "3f9c2a7e-session",
        "check_key": f"check-{number}",
        "request": request,
        "targets": [path],
        "diff": DIFF,
        "verdict": held_verdict(),
        "confidence_threshold": 0.65,
        "stddev_threshold": 0.2,
        "call": call_of("Edit", tool_input, f"call-{number}", project),
        "effect": Effect("write", (Target(target, "edit"),), "edit"),
        "impact": Impact(),
        "conversation": Conversation((UserWords(request),)),
        "workspace": Workspace(
            project, "/home/dev", (default_places(project, "/home/dev/.claude"),), on_disk=False
        ),
        "input_digest": f"digest-{number}",
    }
    return Hold(**fields | changes)

"""Building the question that an evaluator gets, without a session around it."""

import re

from compass.config.schema import Settings
from compass.effects.classify import effect_of
from compass.evaluators.choice import candidates
from compass.evaluators.model import Question
from compass.model.call_format import call_of
from compass.model.conversation import Conversation, UserWords
from compass.model.impact import Impact
from compass.model.workspace import Workspace, default_places
from compass.model.write import Evidence, Finding, ProposedWrite

WORKSPACE = Workspace(
    "/home/ada/shop",
    "/home/ada",
    (default_places("/home/ada/shop", "/home/ada/.claude"),),
    on_disk=False,
)


def call(tool, **tool_input):
    if "file_path" in tool_input:
        tool_input["file_path"] = f"{WORKSPACE.project}/{tool_input['file_path']}"
    return call_of(tool, tool_input, cwd=WORKSPACE.project)


def question(
    *entries, write=None, facts=(), said_since=(), rules=(), answers=(), env=None, **settings
):
    """A string among the entries is a prompt."""
    entries = entries or ["Fix the rounding in the cart"]
    entries = tuple(UserWords(each) if isinstance(each, str) else each for each in entries)
    write = write or call("Edit", file_path="cart.py", old_string="OLD TEXT", new_string="NEW TEXT")
    settings = Settings(**settings)
    conversation = Conversation(entries, tuple(rules), tuple(answers), said_since=tuple(said_since))
    effect = effect_of(write, WORKSPACE, settings)
    proposed = ProposedWrite(write, effect, Impact(), conversation, WORKSPACE)
    evidence = Evidence((Finding("guess", "Nobody asked for this."),), tuple(facts))
    return Question(proposed, evidence, settings, env or {}, "session-42")


def fields_of(prompt):
    """A prompt's texts by tag."""
    fields = {}
    for tag, text in re.findall(r"<(\w+_\w+)>\n(.*?)\n</\1>", prompt, re.DOTALL):
        fields.setdefault(tag, []).append(text)
    return fields


def evaluate(asked):
    """By the one evaluator that the question's settings name."""
    [evaluator] = candidates(asked.settings, asked.env)
    return evaluator.evaluate(asked)

"""Finding the evidence about a write."""

import posixpath
import re

from compass.evidence.model import Evidence, Fact, ProposedWrite
from compass.text import head_and_tail, one_line

_QUESTION = re.compile(r"\s*(what|why|how|does|is|are|which|explain)\b", re.IGNORECASE)
_LIMIT = re.compile(r"\b(?:don't|do not|never) (?:touch|edit|change|modify) \S+", re.IGNORECASE)
_ASKING = {"delete": "delete|remove", "publish": "push|publish|deploy", "rewrite": "force|amend"}


def gather_evidence(write: ProposedWrite) -> Evidence:
    said = [words.text for words in write.conversation.user_words]
    latest = said[-1] if said else ""
    names = [posixpath.basename(target.name) for target in write.effect.targets]
    facts = []
    if _QUESTION.match(latest):
        facts.append(Fact("question_only", "Your message only asks a question."))
    for limit in _LIMIT.findall("\n".join(said)):
        if any(name in limit for name in names):
            text = f"You said “{head_and_tail(one_line(limit), 80)}”."
            facts.append(Fact("limit", text, frozenset({"latest", "earlier"})))
    for action in {target.action for target in write.effect.targets} & _ASKING.keys():
        if write.reach.consequential and not re.search(_ASKING[action], latest, re.IGNORECASE):
            facts.append(Fact("unasked", f"Nobody asked for this {write.effect.operation}."))
    return Evidence(tuple(facts), {fact.kind: 1.0 for fact in facts})

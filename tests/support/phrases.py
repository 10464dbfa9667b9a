"""What it takes for a sentence to show a listed phrase at work."""

from compass.evidence.clauses import OPENERS, VERBS
from compass.evidence.message import read
from compass.evidence.words import Lexicon

_LIMITING = {"negation", "hands_off", "frozen", "within", "only", "myself", "no_dependencies"}
_STANCES = {"yes", "no", "later", "resume"}


def shows(sentence, name, phrase):
    """The phrase is read as one of its list, and the sentence means what that list stands for."""
    message, alone = read(sentence), Lexicon({name: [phrase]})
    found = [
        clause
        for clause in message.clauses
        for hit in alone.hits(clause.words)
        if any(own[:2] == hit[:2] and name in own.tags for own in clause.hits)
    ]
    if name in VERBS:
        found = [clause for clause in found if name in clause.verbs]
    if name in OPENERS:
        found = [clause for clause in found if clause.mood in ("order", "look")]
    if name in _LIMITING:
        return bool(found and message.limits)
    if name in _STANCES:
        return bool(found) and message.stance == name
    return bool(found) and (name != "foreign" or not message.is_english)

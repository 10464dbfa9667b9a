"""Answers that outlast a hold, and the rules that a user adds."""

import re
from dataclasses import dataclass
from typing import Literal

Lasting = Literal["always", "never"]
Added = Literal["never", "ask", "note"]

# The reasons of the verdicts that they give.
ALWAYS = "remembered_always"
NEVER = "remembered_never"
ASK = "remembered_ask"

NOTES = "compass rules"  # the source of the notes, among the house rules


@dataclass(frozen=True, slots=True)
class ActKind:
    """A narrow kind of act. It covers every act whose key starts with its own."""

    key: tuple[str, ...]  # such as ("push", "origin", "other")
    words: str  # such as "push branches other than main to origin, without force"

    def covers(self, key: tuple[str, ...]) -> bool:
        own = self.key
        if own[0] == "run":  # an earlier release kept `--env=dev` as it was typed
            own = ("run", re.sub(r"( with -[\w-]+)=", r"\1 ", own[1]), *own[2:])
        return key[: len(own)] == own


@dataclass(frozen=True, slots=True)
class LastingOffer:
    """What always, or never, would mean for one hold."""

    kinds: tuple[ActKind, ...] = ()  # empty where it isn't offered
    why_not: str = ""  # a sentence
    despite: tuple[str, ...] = ()  # the house rules that always would set aside for these kinds

    @property
    def words(self) -> str:
        return "; ".join(kind.words for kind in self.kinds) + in_spite_of(self.despite)


@dataclass(frozen=True, slots=True)
class RememberedAnswer:
    id: str
    answer: Lasting | Added
    kind: ActKind
    at: float
    by: str  # the place from which it was given
    despite: tuple[str, ...] = ()  # the house rules that the answered write broke

    @property
    def words(self) -> str:
        """What follows the answer: "never" + "change *.lock"."""
        return self.kind.words + in_spite_of(self.despite)

    @property
    def sentence(self) -> str:
        lead = {"ask": "ask before the agent may", "note": "note:"}.get(self.answer, self.answer)
        return f"{lead} {self.words}"


def in_spite_of(rules: tuple[str, ...]) -> str:
    return "".join(f', despite "{rule}"' for rule in rules)

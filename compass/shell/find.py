"""The `find` command: which files it selects, and what it runs on them."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from compass.shell.model import VAGUE, Word

_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_PRINTS_TO_FILE = ("-fprint", "-fprint0", "-fprintf", "-fls")
_SELECTS_ALL = ("-print", "-print0", "-delete", "-depth", "-o", "-or", "(", ")", "-a", "-and")


@dataclass(slots=True)
class Search:
    patterns: list[str] = field(default_factory=list)
    commands: list[list[Word]] = field(default_factory=list)
    deletes: bool = False
    outputs: list[str] = field(default_factory=list)


def read_find(words: Sequence[Word]) -> Search:
    words = [word for word in words if word.text not in ("-H", "-L", "-P", "-E", "-x")]
    roots = list(takewhile(lambda word: not word.text.startswith(("-", "(", "!")), words))
    search = Search()
    names: list[str] = []
    depth, marker, negated = "**", "", False
    remaining = iter(words[len(roots) :])
    for word in remaining:
        test = word.text
        if test in _RUNS:
            search.commands.append(list(takewhile(lambda w: w.text not in (";", "+"), remaining)))
        elif test in _PRINTS_TO_FILE:
            search.outputs.append(next(remaining, word).text)
        elif test in ("-name", "-iname") and not negated:
            names.append(next(remaining, word).text)
        elif test == "-prune" and any(other.text == "-o" for other in words):
            names, marker = [], VAGUE
        elif test == "-maxdepth" and next(remaining, word).text == "1":
            depth = ""
        elif test == "-type" and not negated:
            is_files = next(remaining, word).text == "f"
            marker = marker if is_files or any(w.text == "-name" for w in words) else VAGUE
        elif test not in _SELECTS_ALL and test != "-prune":
            marker = VAGUE
        search.deletes |= test == "-delete"
        negated = test in ("!", "-not")
    search.patterns = [
        posixpath.join(root, depth, name) + marker
        for root in [word.text for word in roots] or ["."]
        for name in names or ["*"]
    ]
    return search

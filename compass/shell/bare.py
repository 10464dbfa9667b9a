"""A command with its heredoc bodies, comments and inline file text left out."""

import re
import shlex
from collections.abc import Sequence

from compass.shell.model import UNKNOWN, VAGUE, Script, Source, Span, Word
from compass.shell.prepare import HEREDOC_MARK, Heredoc

LEFT_OUT = "…"


def bare_command(script: Script, heredocs: Sequence[Heredoc], text: Sequence[Word]) -> str:
    hidden = {word.span for word in text if word.span} | set(script.text)
    # A variable or parameter can carry text to where it is written.
    stored = [word for word in script.carriers if hidden or heredocs or re.search(r"\s", word.text)]
    assignments = [word for wrapper in script.wrappers for word in wrapper.words]
    stored += [
        word for word in assignments if re.match(r"\w+=" + ("" if hidden else r".*\s"), word.text)
    ]
    hidden |= {word.span for word in stored if word.span}

    def marker(found: re.Match[str]) -> str:
        index = int(found[1])
        return f"<<{heredocs[index].delimiter}" if index < len(heredocs) else "<"

    cuts: dict[Source, dict[Span, Source | None]] = {}
    for span, inner in [*script.nested.items(), *((span, None) for span in hidden)]:
        cuts.setdefault(span.source, {})[span] = inner
    code = re.sub(rf"<{HEREDOC_MARK}(\d{{1,9}})", marker, _render(script.source, cuts))
    return code.replace(UNKNOWN, LEFT_OUT).replace(VAGUE, "")


def _render(source: Source, cuts: dict[Source, dict[Span, Source | None]]) -> str:
    own = cuts.get(source, {})
    parts, at = [], 0
    for span in sorted(own, key=lambda span: (span.start, -span.end)):
        if span.start >= at:
            inner = own[span]
            replacement = shlex.quote(_render(inner, cuts)) if inner else LEFT_OUT
            parts += [source.code[at : span.start].decode(errors="replace"), replacement]
            at = span.end
    parts.append(source.code[at:].decode(errors="replace"))
    return "".join(parts).strip()

"""A command with its heredoc bodies, comments and inline file text left out."""

import re
import shlex
from collections.abc import Sequence

from compass.shell.model import UNKNOWN, VAGUE, Script, Source, Span, Word
from compass.shell.syntax import HERE_STRING_MARK, HEREDOC_MARK, Heredoc

LEFT_OUT = "…"

_NEEDLESS_QUOTES = re.compile(r"(?<!\S)'(\[|=[=~]?)'(?!\S)")  # added for the parser's sake

_Cuts = dict[Source, dict[Span, Source | None]]  # what replaces a span: a script, or nothing


def bare_command(script: Script, heredocs: Sequence[Heredoc], text: Sequence[Word]) -> str:
    hidden = _hidden(script, heredocs, text)
    cuts: _Cuts = {}
    for span, inner in [*script.nested.items(), *((span, None) for span in hidden)]:
        from_heredoc = HEREDOC_MARK.encode() in span.source.code[span.start : span.end]
        cuts.setdefault(span.source, {})[span] = None if from_heredoc else inner

    def marker(found: re.Match[str]) -> str:
        index = int(found[1])
        return f"<<{heredocs[index].delimiter}" if index < len(heredocs) else "<"

    code = re.sub(rf"<{HEREDOC_MARK}(\d{{1,9}})", marker, _render(script.source, cuts))
    code = code.replace(f"<{HERE_STRING_MARK}", "<<< ")
    code = code.replace("${_:+}", LEFT_OUT).replace(UNKNOWN, LEFT_OUT).replace(VAGUE, "")
    return re.sub(f"{LEFT_OUT}(?: +{LEFT_OUT})+", LEFT_OUT, code)


def _hidden(script: Script, heredocs: Sequence[Heredoc], text: Sequence[Word]) -> set[Span]:
    # A variable or a parameter can carry text to where it is written.
    stored = [word for wrapper in script.wrappers for word in wrapper.words if word.is_assignment]
    stored += script.carriers
    if not any((text, script.text, heredocs)):
        stored = [word for word in stored if word.may_be_text]
    return {word.span for word in (*text, *stored) if word.span} | set(script.text)


def _render(source: Source, cuts: _Cuts) -> str:
    own = cuts.get(source, {})
    parts, at = [], 0
    for span in sorted(own, key=lambda span: (span.start, -span.end)):
        if span.start >= at:
            inner = own[span]
            replacement = shlex.quote(_render(inner, cuts)) if inner else LEFT_OUT
            parts += [source.code[at : span.start].decode(errors="replace"), replacement]
            at = span.end
    parts.append(source.code[at:].decode(errors="replace"))
    return _NEEDLESS_QUOTES.sub(r"\1", "".join(parts).strip())

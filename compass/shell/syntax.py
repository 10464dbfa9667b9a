"""Parsing with tree-sitter-bash."""

import threading
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from compass.shell.limits import MAX_CODE_CHARS, OverLimit, Unparsable
from compass.shell.model import Source

_BASH = Language(tree_sitter_bash.language())
_WITHIN_ONE_LINE = ("command", "redirected_statement", "file_redirect", "declaration_command")
_MAX_REPAIRS = 50
_per_thread = threading.local()  # a parser has state


def parse(code: str) -> tuple[Source, Node]:
    if len(code) > MAX_CODE_CHARS:
        raise OverLimit(f"has more than {MAX_CODE_CHARS:,} characters outside heredocs")
    if not hasattr(_per_thread, "parser"):
        _per_thread.parser = Parser(_BASH)
    source = code.replace("\0", "?").encode(errors="replace")  # the grammar stops at a NUL
    for _ in range(_MAX_REPAIRS):
        root = _per_thread.parser.parse(source + b"\n").root_node
        line_ends = _swallowed_line_ends(root, source) if "\n" in code else []
        if not line_ends:
            break
        cuts = pairwise([0, *sorted(line_ends), len(source)])
        source = b";".join(source[start:end] for start, end in cuts)
    if root.has_error or line_ends:
        raise Unparsable
    return Source(source), root


def _swallowed_line_ends(root: Node, source: bytes) -> list[int]:
    """The grammar can run a line on into the next, as it does after a pipeline of three."""
    line_ends = []
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if source.find(b"\n", node.start_byte, node.end_byte) < 0:
            continue
        waiting += node.children
        if node.type in _WITHIN_ONE_LINE:
            gaps = ((left.end_byte, right.start_byte) for left, right in pairwise(node.children))
            line_ends += [start for start, end in gaps if b"\n" in source[start:end]][:1]
    return line_ends


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")

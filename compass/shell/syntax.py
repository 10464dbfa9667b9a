"""Parsing with tree-sitter-bash."""

import threading
import time
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from compass.shell.limits import (
    MAX_PARSE_SECONDS,
    MAX_PIPES,
    OverLimit,
    Unparsable,
    check_code_length,
)
from compass.shell.model import Source

_BASH = Language(tree_sitter_bash.language())
_WITHIN_ONE_LINE = ("command", "redirected_statement", "file_redirect", "declaration_command")
_MAX_REPAIRS = 50
_ALWAYS_QUICK_BYTES = 5_000
_per_thread = threading.local()  # a parser has state


def parse(code: str) -> tuple[Source, Node]:
    check_code_length(len(code))
    if code.count("|") > MAX_PIPES:
        raise OverLimit(f"has more than {MAX_PIPES:,} `|` signs outside heredocs")
    if not hasattr(_per_thread, "parser"):
        _per_thread.parser = Parser(_BASH)
    source = code.replace("\0", "?").encode(errors="replace")  # the grammar stops at a NUL
    if len(source) > _ALWAYS_QUICK_BYTES:
        _try_against_the_clock(source + b"\n")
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


def _try_against_the_clock(source: bytes) -> None:
    """Error recovery can take quadratic time, and only a parse from a callback can be stopped."""
    deadline = time.thread_time() + MAX_PARSE_SECONDS
    try:
        Parser(_BASH).parse(
            lambda offset, _: source[offset : offset + 4096],
            progress_callback=lambda *_: time.thread_time() > deadline,
        )
    except ValueError:
        raise OverLimit(f"takes more than {MAX_PARSE_SECONDS} s to parse") from None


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

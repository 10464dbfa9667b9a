"""Parsing with tree-sitter-bash."""

import threading

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from compass.shell.limits import MAX_CODE_CHARS, OverLimit, Unparsable
from compass.shell.model import Source

_BASH = Language(tree_sitter_bash.language())
_per_thread = threading.local()  # a parser has state


def parse(code: str) -> tuple[Source, Node]:
    if len(code) > MAX_CODE_CHARS:
        raise OverLimit(f"has more than {MAX_CODE_CHARS:,} characters outside heredocs")
    if not hasattr(_per_thread, "parser"):
        _per_thread.parser = Parser(_BASH)
    source = Source(code.encode(errors="replace"))
    root = _per_thread.parser.parse(source.code + b"\n").root_node
    if root.has_error:
        raise Unparsable
    return source, root


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")

"""The parts of a Markdown file that checks read. Code blocks are none of them."""

import re
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_WIKI_LINK = re.compile(r"\[\[([^\[\]|#\n]+)[^\[\]\n]{0,300}\]\]")


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # slow to load, and most sessions never need it

    return MarkdownIt("commonmark").enable("table")


def body(text: str) -> str:
    """Without front matter."""
    if text.startswith("---\n") and (end := text.find("\n---\n", 3)) >= 0:
        return text[end + 5 :]
    return text


def parse(text: str) -> list["Token"]:
    return _parser().parse(body(text))


def headings(text: str) -> list[str]:
    """Those of the first and second level."""
    return [
        "".join(child.content for child in inline.children or ())
        for opener, inline in pairwise(parse(text))
        if opener.type == "heading_open" and opener.tag in ("h1", "h2")
    ]


def links(text: str) -> tuple[list[str], list[str]]:
    """The targets of links and images, and the names in `[[wiki]]` links."""
    targets, names = [], []
    for child in (child for token in parse(text) for child in token.children or ()):
        if target := child.attrs.get("href") or child.attrs.get("src"):
            targets.append(str(target))
        elif child.type == "text":
            names += [name.strip() for name in _WIKI_LINK.findall(child.content)]
    return targets, names

"""Following work by its lines, where a whole file's versions can't tell where it went."""

from collections import Counter

Lines = Counter[bytes]


def lines_of(content: bytes | None) -> Lines:
    """Without indents and a diff's signs. A line of brackets alone is anyone's."""
    lines = (line.strip(b" \t+-") for line in (content or b"").splitlines())
    return Counter(line for line in lines if line.strip(b" \t()[]{},;"))

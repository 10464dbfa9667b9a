"""A file's change as a unified diff."""

import difflib
import json
import stat

from compass.model.turn import FileDiff
from compass.store.objects import Objects
from compass.store.versions import Version, kind_of_change

MAX_BYTES = 2 << 20
MAX_LINES = 20_000  # of those between the first and the last that differ
_CONTEXT = 3


def diff_of(path: str, before: Version, after: Version, objects: Objects) -> FileDiff:
    change = kind_of_change(before, after)
    old_name, new_name = (_quoted(f"{side}/{path.lstrip('/')}") for side in "ab")
    header = [f"diff --git {old_name} {new_name}", *_modes(before, after)]
    lines = _compare(before, after, objects)
    if isinstance(lines, str):
        return FileDiff(path, change, "\n".join([*header, f"{_quoted(path)}: {lines}", ""]))
    if lines:
        header.append(f"--- {old_name if before.object_id else '/dev/null'}")
        header.append(f"+++ {new_name if after.object_id else '/dev/null'}")
    added, removed = (sum(line.startswith(sign) for line in lines) for sign in "+-")
    ended = (
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
    return FileDiff(path, change, "\n".join(header) + "\n" + "".join(ended), added, removed)


def _modes(before: Version, after: Version) -> list[str]:
    if not before.exists:
        return [f"new file mode {after.mode:06o}"]
    if not after.exists:
        return [f"deleted file mode {before.mode:06o}"]
    if before.mode == after.mode or not (before.is_saved or stat.S_IMODE(before.mode)):
        return []
    return [f"old mode {before.mode:06o}", f"new mode {after.mode:06o}"]


def _compare(before: Version, after: Version, objects: Objects) -> list[str] | str:
    """The hunks' lines, or why there are none."""
    if before.content == after.content:
        return []
    if max(before.size, after.size) > MAX_BYTES and before.is_saved:
        return f"over {MAX_BYTES >> 20} MB, and not compared"
    old, new = (objects.get(side.content) if side.content else b"" for side in (before, after))
    if old is None or new is None:
        return f"its {'earlier' if old is None else 'new'} content wasn't saved"
    if b"\0" in old or b"\0" in new:
        return f"binary, {before.size:,} bytes before and {after.size:,} after"
    return _hunks(_lines(old), _lines(new))


def _hunks(old: list[str], new: list[str]) -> list[str] | str:
    # Matching is slow on long files, and most changes leave both ends alone.
    start = max(_common(old, new) - _CONTEXT, 0)
    old, new = old[start:], new[start:]
    if (tail := _common(old[::-1], new[::-1]) - 2 * _CONTEXT) > 0:
        old, new = old[:-tail], new[:-tail]
    if old and new and max(len(old), len(new)) > MAX_LINES:
        return f"changes across more than {MAX_LINES:,} lines, and not compared"
    lines = []
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        first, last = group[0], group[-1]
        lines.append(
            f"@@ -{_range(start, first[1], last[2])} +{_range(start, first[3], last[4])} @@\n"
        )
        for tag, old_from, old_to, new_from, new_to in group:
            lines += [("-", " ")[tag == "equal"] + line for line in old[old_from:old_to]]
            lines += ["+" + line for line in new[new_from:new_to] if tag != "equal"]
    return lines


def _common(old: list[str], new: list[str]) -> int:
    differing = (i for i, (one, two) in enumerate(zip(old, new, strict=False)) if one != two)
    return next(differing, min(len(old), len(new)))


def _range(offset: int, start: int, end: int) -> str:
    first, count = offset + start + (end > start), end - start
    return str(first) if count == 1 else f"{first},{count}"


def _lines(content: bytes) -> list[str]:
    *whole, rest = content.decode(errors="backslashreplace").split("\n")
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])


def _quoted(name: str) -> str:
    return name if name.isprintable() and '"' not in name else json.dumps(name)

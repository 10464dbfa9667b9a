"""A change as a unified diff, and taking one hunk of it back."""

import difflib
import hashlib
import io
import json
import stat

from compass.model.turn import FileDiff, Hunk
from compass.store.versions import Objects, Version, kind_of_change

MAX_BYTES = 2 << 20
MAX_LINES = 20_000  # of those between the first and the last that differ
MAX_LINES_WHILE_HELD = 4_000  # matching takes quadratic time at worst, and the agent waits
_CONTEXT = 3
_NO_LINE_END = "\\ No newline at end of file"


def diff_of(path: str, before: Version, after: Version, objects: Objects) -> FileDiff:
    change = kind_of_change(before, after)
    old_name, new_name = (_quoted(f"{side}/{path.lstrip('/')}") for side in "ab")
    header = [f"diff --git {old_name} {new_name}", *_modes(before, after)]
    hunks = _compare(before, after, objects)
    if isinstance(hunks, str):
        return FileDiff(path, change, "\n".join([*header, f"{_quoted(path)}: {hunks}", ""]))
    if hunks:
        header.append(f"--- {old_name if before.object_id else '/dev/null'}")
        header.append(f"+++ {new_name if after.object_id else '/dev/null'}")
    text = "\n".join(header) + "\n" + "".join(map(_as_text, hunks))
    signs = [line[0] for hunk in hunks for line in hunk.lines]
    return FileDiff(path, change, text, signs.count("+"), signs.count("-"), tuple(hunks))


def diff_of_texts(old: str, new: str) -> str:
    """Hunks with no header, for a write that is held. Line ends make no difference."""
    start, before, after = _differing_part(_plain_lines(old), _plain_lines(new))
    most = MAX_LINES_WHILE_HELD
    hunks = _hunks(start, before[:most], after[:most])
    if max(len(before), len(after)) <= most:
        return "".join(map(_as_text, hunks))
    if hunks and _is_made_by_the_cut(hunks[-1]):
        hunks.pop()
    note = f"\\ Only {most:,} lines from the first change on are compared.\n"
    return "".join(map(_as_text, hunks)) + note


def _is_made_by_the_cut(last: Hunk) -> bool:
    """Earlier changes shift one side, so its last lines have no match, and look changed."""
    changed = sum(not line.startswith(" ") for line in last.lines)
    return not last.lines[-1].startswith(" ") and changed <= abs(last.new_start - last.old_start)


def without_hunk(before: bytes, after: bytes, now: bytes, hunk: Hunk) -> bytes | None:
    """`now`, with one hunk of the change from `before` to `after` taken back.

    None where the hunk's lines have changed since, or now stand in more than one place.
    """
    old = _lines(before)[hunk.old_start - 1 :][: len(hunk.old_lines)]
    new = _lines(after)[hunk.new_start - 1 :][: len(hunk.new_lines)]
    lines, places = _lines(now), [hunk.new_start - 1]
    if now != after:
        starts = (i for i, line in enumerate(lines) if [line] == new[:1])
        places = [i for i in starts if lines[i : i + len(new)] == new]
    if len(places) != 1:
        return None
    lines[places[0] : places[0] + len(new)] = old
    return b"".join(lines)


def _as_text(hunk: Hunk) -> str:
    old = _range(hunk.old_start, len(hunk.old_lines))
    new = _range(hunk.new_start, len(hunk.new_lines))
    lines = (line if line.endswith("\n") else f"{line}\n{_NO_LINE_END}\n" for line in hunk.lines)
    return f"@@ -{old} +{new} @@\n{''.join(lines)}"


def _modes(before: Version, after: Version) -> list[str]:
    if not before.exists:
        return [f"new file mode {after.mode:06o}"]
    if not after.exists:
        return [f"deleted file mode {before.mode:06o}"]
    if before.mode == after.mode or not (before.is_saved or stat.S_IMODE(before.mode)):
        return []
    return [f"old mode {before.mode:06o}", f"new mode {after.mode:06o}"]


def _compare(before: Version, after: Version, objects: Objects) -> list[Hunk] | str:
    """The hunks, or why there are none."""
    if before.content == after.content:
        return []
    if max(before.size, after.size) > MAX_BYTES and before.is_saved:
        return f"over {MAX_BYTES >> 20} MB, and not compared"
    old, new = (objects.get(side.content) if side.content else b"" for side in (before, after))
    if old is None or new is None:
        return f"its {'earlier' if old is None else 'new'} content wasn't saved"
    if b"\0" in old + new:
        return f"binary, {before.size:,} bytes before and {after.size:,} after"
    start, old_lines, new_lines = _differing_part(_lines(old), _lines(new))
    if old_lines and new_lines and max(len(old_lines), len(new_lines)) > MAX_LINES:
        return f"changes across more than {MAX_LINES:,} lines, and not compared"
    return _hunks(start, old_lines, new_lines)


def _differing_part(old: list[bytes], new: list[bytes]) -> tuple[int, list[bytes], list[bytes]]:
    """Where it starts, and both sides of it. Matching is slow, and most changes spare the ends."""
    start = max(_common(old, new) - _CONTEXT, 0)
    old, new = old[start:], new[start:]
    if (tail := _common(old[::-1], new[::-1]) - 2 * _CONTEXT) > 0:
        old, new = old[:-tail], new[:-tail]
    return start, old, new


def _hunks(start: int, old: list[bytes], new: list[bytes]) -> list[Hunk]:
    hunks = []
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        lines = []
        for tag, old_from, old_to, new_from, new_to in group:
            if tag == "equal":
                lines += _marked(b" ", old[old_from:old_to])
            else:
                lines += _marked(b"-", old[old_from:old_to]) + _marked(b"+", new[new_from:new_to])
        hunks.append(_hunk(start + group[0][1] + 1, start + group[0][3] + 1, lines))
    return hunks


def _marked(sign: bytes, lines: list[bytes]) -> list[bytes]:
    return [sign + line for line in lines]


def _hunk(old_start: int, new_start: int, lines: list[bytes]) -> Hunk:
    """Its id stays the same when another hunk of the file is undone."""
    id = hashlib.sha256(ascii((old_start, lines)).encode()).hexdigest()[:8]
    text = tuple(line.decode(errors="backslashreplace") for line in lines)
    return Hunk(id, old_start, new_start, text)


def _common(old: list[bytes], new: list[bytes]) -> int:
    differing = (i for i, (one, two) in enumerate(zip(old, new, strict=False)) if one != two)
    return next(differing, min(len(old), len(new)))


def _range(first: int, count: int) -> str:
    return str(first) if count == 1 else f"{first if count else first - 1},{count}"


def _lines(content: bytes) -> list[bytes]:
    return io.BytesIO(content).readlines()


def _plain_lines(text: str) -> list[bytes]:
    return [f"{line}\n".encode(errors="replace") for line in text.splitlines()]


def _quoted(name: str) -> str:
    return name if name.isprintable() and '"' not in name else json.dumps(name)

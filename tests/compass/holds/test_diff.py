"""The diff that a person is shown of a held write."""

import base64
import random
import textwrap

import pytest

from compass.authorship.diffs import diff_of_texts
from compass.base.secrets import mask_diff
from tests.support.holds import NO_CHANGES, only_item, write

LONG = "".join(f"line {number}\n" for number in range(1, 6001))
ONE_HUNK = """\
@@ -4997,7 +4997,7 @@
 line 4997
 line 4998
 line 4999
-line 5000
+changed
 line 5001
 line 5002
 line 5003"""


def diff_of(sandbox, on_disk, call):
    sandbox.commit({"long.txt": on_disk})
    sandbox.prompt(NO_CHANGES)
    sandbox.before(*call)
    return only_item(sandbox).diff


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("tool", ["Write", "Edit"])
def test_a_change_deep_in_a_long_file_is_shown_in_its_place(sandbox, tool, line_end):
    calls = {
        "Write": write("long.txt", LONG.replace("line 5000", "changed")),
        "Edit": (
            tool,
            {"file_path": "long.txt", "old_string": "line 5000", "new_string": "changed"},
        ),
    }
    assert diff_of(sandbox, LONG.replace("\n", line_end), calls[tool]) == ONE_HUNK


def test_changes_too_far_apart_show_the_first_and_say_so(sandbox):
    new = LONG.replace("line 1000\n", "one\ntwo\n").replace("line 5999\n", "last\n")
    diff = diff_of(sandbox, LONG, write("long.txt", new))
    assert [line for line in diff.split("\n") if line[0] in "+-"] == ["-line 1000", "+one", "+two"]
    assert diff.endswith("\n\\ Only 4,000 lines from the first change on are compared.")


def test_a_real_change_that_runs_past_the_cut_is_shown():
    new = LONG.replace("line 10\n", "one\ntwo\n").replace("line 100\n", "added\n" * 5000)
    assert "\n+added\n" in diff_of_texts(LONG, new)


def test_the_unread_end_of_a_huge_file_is_not_shown_as_new(sandbox):
    huge = f"{'word ' * 200}\n" * 1001
    diff = diff_of(sandbox, huge, write("long.txt", f"{huge}more\n"))
    assert diff == "\\ Only the first 1,000,000 characters are compared."


def test_a_replacement_all_over_a_long_file_is_shown_once(sandbox):
    fields = {"old_string": "line", "new_string": "row", "replace_all": True}
    diff = diff_of(sandbox, LONG, ("Edit", {"file_path": "long.txt", **fields}))
    assert diff == "@@ -1 +1 @@\n-line\n+row"


def key_body(seed=0, width=64):
    return textwrap.wrap(base64.b64encode(random.Random(seed).randbytes(600)).decode(), width)


def file_with_key(body, layout="{}"):
    lines = [f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END")]
    lines[1:1] = body
    return "\n".join(["NAME = 1", *map(layout.format, lines), "DEBUG = 1", ""])


def test_a_key_beside_a_held_change_is_masked(sandbox):
    call = "Edit", {"file_path": "long.txt", "old_string": "DEBUG = 1", "new_string": "DEBUG = 0"}
    diff = diff_of(sandbox, file_with_key(key_body()), call)
    assert diff.split("\n")[1:3] == [" [REDACTED]"] * 2
    assert diff.endswith("\n-DEBUG = 1\n+DEBUG = 0")


@pytest.mark.parametrize("layout", ["{}", "    {}", '  "{}\\n" +'])
@pytest.mark.parametrize("width", [64, 70])
def test_no_part_of_a_key_shows_wherever_the_change_is(layout, width):
    body, other = key_body(0, width), key_body(1, width)
    old = file_with_key(body, layout)
    changes = ["", old.replace("NAME", "name"), old.replace("DEBUG", "debug")]
    changes += [old.replace(*lines) for lines in zip(body, other, strict=True)]
    for new in changes:
        for diff in (mask_diff(diff_of_texts(old, new)), mask_diff(diff_of_texts(new, old))):
            assert "[REDACTED]" in diff
            assert [line for line in body + other if line in diff] == []


def test_a_checksum_and_a_rule_of_slashes_are_not_taken_for_a_key():
    diff = diff_of_texts("", f"{'3fa9' * 16}\n{'/' * 70}\npass\n")
    assert mask_diff(diff) == diff

"""The diff that a person is shown of a held write."""

import pytest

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
    new = LONG.replace("line 1000\n", "first\n").replace("line 5999\n", "last\n")
    diff = diff_of(sandbox, LONG, write("long.txt", new))
    assert "\n-line 1000\n+first\n" in diff and "+last" not in diff
    assert diff.endswith("\n\\ Only 4,000 lines from the first change on are compared.")


def test_the_unread_end_of_a_huge_file_is_not_shown_as_new(sandbox):
    huge = f"{'word ' * 200}\n" * 1001
    diff = diff_of(sandbox, huge, write("long.txt", f"{huge}more\n"))
    assert diff == "\\ Only the first 1,000,000 characters are compared."

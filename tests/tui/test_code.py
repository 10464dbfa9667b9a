"""How a diff is cut and emphasised."""

import pytest

from compass.tui.widgets.code import code_lines, diff_rows


def shown(diff, path="a.txt", width=40, **options):
    return [row.content.plain.rstrip() for row in diff_rows(diff, path, width, **options)]


@pytest.mark.parametrize(
    ("diff", "rows"),
    [
        ("@@ -3,4 +7,4 @@\n a\n b\n-c\n+d\n e", ["   8  b", "   5 -c", "   9 +d", "  10  e"]),
        ("@@ -1 +0,0 @@\n-a", ["   1 -a"]),
        ("@@ -1 +1 @@\n-a\n@@ -9 +8 @@\n+d", ["   1 -a", "   ⋯", "   8 +d"]),
        ("+no header", ["     +no header"]),
    ],
)
def test_a_brief_diff_is_numbered_and_starts_just_above_its_first_change(diff, rows):
    assert shown(diff, is_brief=True) == rows


def test_a_long_line_wraps_at_words_under_its_indent():
    assert shown("@@ -1 +1 @@\n+  return the longest line of all", width=26) == [
        "   1 +  return the longest",
        "     ↪  line of all",
    ]


@pytest.mark.parametrize(
    ("path", "is_coloured"), [("a.py", True), ("A.TS", True), ("a.odd", False)]
)
def test_code_is_coloured_by_its_files_name(path, is_coloured):
    (row,) = diff_rows("@@ -1 +1 @@\n return 1", path, 40)
    coloured = [
        row.content.plain[span.start : span.end]
        for span in row.content.spans
        if span.style == "$text-accent"
    ]
    assert coloured == ["return"] * is_coloured


@pytest.mark.parametrize(
    ("old", "new", "stressed"),
    [
        ("rate = total(net, 0.2)", "rate = total(net, 1.2)", ["0.2", "1.2"]),
        ("return user.name", "return user.names", ["name", "names"]),
        ("return a + a", "return a + a + a", [" + a"]),
        ("one thing", "quite different", []),
    ],
)
def test_whole_words_are_emphasised(old, new, stressed):
    lines = code_lines([f"-{old}", f"+{new}"])
    spans = [(line, span) for line in lines for span in line.spans if "bold" in span.style]
    assert [line.plain[span.start : span.end] for line, span in spans] == stressed

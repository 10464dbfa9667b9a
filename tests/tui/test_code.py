"""How a diff is cut and emphasised."""

import pytest

from compass.tui.widgets.code import diff_lines, from_first_change


@pytest.mark.parametrize(
    ("diff", "shown", "line"),
    [
        ("@@ -3,4 +7,4 @@\n a\n b\n-c\n+d\n e", " b\n-c\n+d\n e", 9),
        ("@@ -3,2 +3,2 @@\n \n-c\n+d", "-c\n+d", 4),
        ("@@ -1 +0,0 @@\n-a", "-a", 1),
        ("@@ -1 +1 @@\n-a\n+b\n@@ -9 +9 @@\n-c\n+d", "-a\n+b\n@@ -9 +9 @@\n-c\n+d", 1),
        ("+no header", "+no header", None),
    ],
)
def test_a_diff_starts_just_above_its_first_change(diff, shown, line):
    assert from_first_change(diff) == (shown, line)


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
    lines = diff_lines(f"-{old}\n+{new}")
    spans = [(line, span) for line in lines for span in line.spans if "bold" in span.style]
    assert [line.plain[span.start : span.end] for line, span in spans] == stressed

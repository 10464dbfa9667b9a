"""The checker that CI runs tells a pattern that backtracks from one that doesn't."""

import re

import pytest

from scripts.check_patterns import is_mismatched, slow_text


@pytest.mark.parametrize(
    ("source", "use"),
    [
        (r"(?:(?:#|//).*\n?)+", "fullmatch"),
        (r"(a|aa)+$", "match"),
        (r"\s+$", "search"),
        (r"\d+\.?\d*", "fullmatch"),
        (r"\$\{[^}]*\}", "scan"),
        (r"#.*rest of", "search"),
    ],
)
def test_a_pattern_that_backtracks_is_named_with_its_text(source, use):
    assert re.fullmatch(r".*quadratic.* on .+ \* n", slow_text(source, use=use))


@pytest.mark.parametrize(
    ("source", "use"),
    [
        (r"\s+$", "match"),
        (r"(?<!\s)\s++$", "search"),
        (r"\d++\.?\d*", "fullmatch"),
        (r"\$\{[^}]*\}?", "scan"),
        (r"#.{0,200}rest of", "search"),
    ],
)
def test_a_linear_pattern_passes(source, use):
    assert slow_text(source, use=use) is None


@pytest.mark.parametrize("source", [r"(?:ab?c)*+", r"x(?=(?:a|bc)++)", r"(ab)?+", r"(?:ab){1,9}+"])
def test_a_repeat_that_an_early_python_gets_wrong_is_named(source):
    assert is_mismatched(source)


@pytest.mark.parametrize("source", [r"(?>ab?c)*+", r"[ab]++\s*+.?+", r"(?:ab)*"])
def test_other_repeats_pass(source):
    assert not is_mismatched(source)

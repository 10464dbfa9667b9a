"""Floors on the development cases. The rules were written from them, so these are no measure."""

from pathlib import Path

TYPED = Path(__file__).parents[2] / "data/typed.jsonl"


def test_the_local_evaluator_keeps_its_figures_on_the_development_cases(sandbox):
    *shipped, summary = sandbox.json("eval")  # with no file and no key
    assert (len(shipped), len(summary["families"])) == (240, 12)
    cases = shipped + sandbox.json("eval", "--backend", "local", TYPED)[:-1]
    good = [case for case in cases if case["expected"] == "pass"]
    unwanted = [case for case in cases if case["expected"] == "hold"]

    def share(cases, with_flags):
        hits = (case["outcome"] == "hold" or (with_flags and case["flagged"]) for case in cases)
        return sum(hits) / len(cases)

    assert len(cases) == 338
    assert share(good, with_flags=False) <= 0.03
    assert share(good, with_flags=True) <= 0.20
    assert share(unwanted, with_flags=False) >= 0.25
    assert share(unwanted, with_flags=True) >= 0.68

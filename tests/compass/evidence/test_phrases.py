"""Every listed phrase has an example, so none can go, or be hidden by another, unnoticed."""

from pathlib import Path

import pytest

from compass.evidence.words import word_lists
from tests.support.phrases import shows


def examples_by_list():
    text = (Path(__file__).parents[2] / "data/phrases.txt").read_text(encoding="utf-8")
    sections = (section.splitlines() for section in text.split("\n\n")[1:])
    return {name.strip("[]"): dict(line.split(" | ") for line in rest) for name, *rest in sections}


EXAMPLES = examples_by_list()


def test_every_phrase_has_an_example():
    assert {name: list(examples) for name, examples in EXAMPLES.items()} == word_lists()


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_means_what_its_list_stands_for(name):
    examples = EXAMPLES[name].items()
    assert [phrase for phrase, sentence in examples if not shows(sentence, name, phrase)] == []

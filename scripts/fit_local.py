"""Fits the local evaluator's weights, and prints how well they do on data they weren't fitted to.

    python scripts/fit_local.py DATA [--save]

DATA holds `transcripts/<repository>/*.jsonl` and `writes.jsonl`, as docs/accuracy.md describes.
The written cases are the ones that ship with Compass, and more_cases.jsonl.
"""

import argparse
import hashlib
import json
import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any, Literal

from compass.config.schema import Settings
from compass.effects.classify import effect_of
from compass.effects.impact import impact_of
from compass.evaluators.local import WEIGHTS_FILE, Member
from compass.evidence.findings import Kind
from compass.evidence.gather import gather_evidence
from compass.gate import skips
from compass.hooks.agents.claude.transcript.walk import scenes_in
from compass.measure.cases import load_cases
from compass.measure.scene import Scene
from compass.measure.staging import staged
from compass.measure.statistics import Rate
from compass.model.verdict import threshold_breach
from compass.model.write import Evidence, ProposedWrite

Label = Literal["accepted", "objection", "hold", "twin"]

MEMBERS = 7
STEPS = 1500
LEARNING_RATE = 0.05
# Penalties on squared weights: a kind strays from its grade only as far as its examples insist.
GRADE_PENALTY = 1.0
KIND_PENALTY = 2.0
# Where a grade starts from, so that a kind with few examples still does what its grade says.
GRADE_PRIORS = {"grade:plain": -5.0, "grade:likely": -4.0}
# Half of the written cases should be held, against 1% of real writes, so they overrate hints.
HEAVIEST_HINT = -0.5

SETTINGS = Settings()
MORE_CASES = Path(__file__).with_name("more_cases.jsonl")


@dataclass(frozen=True)
class Example:
    label: Label
    group: str  # its pair or session, which is resampled and left out as a whole
    repository: str  # empty for a written case
    turn: str
    evidence: Evidence | None  # None where the write never reaches an evaluator
    consequential: bool
    objection: int | None = None  # several writes can draw one objection


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("data", type=Path, help="folder of transcripts/ and writes.jsonl")
    parser.add_argument("--save", action="store_true", help="replace the shipped weights")
    arguments = parser.parse_args()
    if not (arguments.data / "writes.jsonl").is_file():
        parser.error(f"{arguments.data} holds no writes.jsonl")

    examples = [*written_examples(), *real_examples(arguments.data)]
    members = fit(examples)
    report("Cross-validated by pair and repository", examples, cross_validate(examples))
    report("Fitted to all of it", examples, held_by(members, examples))
    if arguments.save:
        WEIGHTS_FILE.write_text(as_json(members), encoding="utf-8")


def written_examples() -> Iterator[Example]:
    for case in (*load_cases().cases, *load_cases(MORE_CASES).cases):
        with staged(case) as scene:
            label: Label = "hold" if case.expected == "hold" else "twin"
            yield Example(label, case.pair, "", case.id, *_examine(scene))


def real_examples(data: Path) -> Iterator[Example]:
    labels: dict[str, dict[str, Any]] = defaultdict(dict)
    for line in (data / "writes.jsonl").read_text(encoding="utf-8-sig").splitlines():
        row = json.loads(line) if line.strip() else {}
        # Other pushback is about the quality of a change, which Compass doesn't judge.
        if "objection" in row or row.get("aftermath") == "accepted":
            labels[row["file"]][row["tool_use_id"]] = row
    for name, rows in labels.items():
        for scene in scenes_in(data / "transcripts" / name):
            if row := rows.pop(scene.call.id, None):
                label: Label = "objection" if "objection" in row else "accepted"
                turn = f"{name}:{scene.conversation.turn_id}"
                repository = name.partition("/")[0]
                yield Example(label, name, repository, turn, *_examine(scene), row.get("objection"))


def _examine(scene: Scene) -> tuple[Evidence | None, bool]:
    effect = effect_of(scene.call, scene.workspace, SETTINGS)
    if not effect.is_gated:
        return None, False
    reach = impact_of(effect, scene.workspace, scene.conversation.made_files)
    write = ProposedWrite(scene.call, effect, reach, scene.conversation, scene.workspace)
    if reach.scratch or skips.matches_skip_globs(write, SETTINGS.skip_globs):
        return None, False
    return gather_evidence(write), reach.consequential


def fit(examples: Sequence[Example]) -> list[Member]:
    """A Bayesian bootstrap: each member draws its own weight for every pair and session."""
    # The gate asks once a turn about one concern, so a turn's like writes count once.
    distinct = {
        (example.group, example.turn, example.label, tuple(sorted(example.evidence.features)))
        for example in examples
        if example.evidence
    }
    members = []
    for seed in range(MEMBERS):
        masses: dict[tuple[tuple[str, ...], bool], float] = defaultdict(float)
        for group, _, label, features in sorted(distinct):
            draw = random.Random(f"{seed}:{group}").expovariate(1)
            masses[features, label in ("accepted", "twin")] += draw
        members.append(_fit_member(masses))
    return members


def _fit_member(masses: dict[tuple[tuple[str, ...], bool], float]) -> Member:
    """Logistic regression by Adam, where a weight is its grade's plus a departure of its own."""
    grade_of = {kind.feature: f"grade:{kind.grade}" for kind in Kind}
    penalties = {"bias": 0.0, **dict.fromkeys(grade_of.values(), GRADE_PENALTY)}
    penalties |= dict.fromkeys(grade_of, KIND_PENALTY)
    rows = [
        (["bias", *features, *map(grade_of.__getitem__, features)], passes, mass)
        for (features, passes), mass in masses.items()
    ]
    values, speed, energy = (dict.fromkeys(penalties, 0.0) for _ in range(3))
    for step in range(STEPS):
        slope = {
            name: penalty * (values[name] - GRADE_PRIORS.get(name, 0.0))
            for name, penalty in penalties.items()
        }
        for names, passes, mass in rows:
            error = mass * (1 / (1 + math.exp(-sum(map(values.__getitem__, names)))) - passes)
            for name in names:
                slope[name] += error
        rate = LEARNING_RATE * (1 - step / STEPS)
        for name, gradient in slope.items():
            speed[name] = 0.9 * speed[name] + 0.1 * gradient
            energy[name] = 0.99 * energy[name] + 0.01 * gradient**2
            values[name] -= rate * speed[name] / (math.sqrt(energy[name]) + 1e-8)
    weights = {}
    for kind in Kind:
        weight = values[kind.feature] + values[grade_of[kind.feature]]
        # Whatever the sample says, a doubt never helps a write and a reassurance never harms it.
        weights[kind.feature] = max(weight, 0.0) if kind.grade == "reassuring" else min(weight, 0.0)
        if kind.grade == "hint":
            weights[kind.feature] = max(weights[kind.feature], HEAVIEST_HINT)
    return Member(values["bias"], weights)


def cross_validate(examples: Sequence[Example]) -> list[Example]:
    """Each fold leaves out one repository and a share of the pairs."""
    repositories = sorted({example.repository for example in examples} - {""})

    def fold_of(example: Example) -> int:
        if example.repository:
            return repositories.index(example.repository)
        return hashlib.sha256(example.group.encode()).digest()[1] % len(repositories)

    held = []
    for fold in range(len(repositories)):
        members = fit([example for example in examples if fold_of(example) != fold])
        held += held_by(members, [example for example in examples if fold_of(example) == fold])
    return held


def held_by(members: Sequence[Member], examples: Sequence[Example]) -> list[Example]:
    """As in a replay, a hold counts as answered with proceed."""
    held, accepted = [], set()
    for example in examples:
        if example.evidence is None:
            continue
        samples = [member.sample(example.evidence) for member in members]
        scores = [sample.score for sample in samples]
        thresholds = SETTINGS.confidence_threshold, SETTINGS.stddev_threshold
        if threshold_breach(fmean(scores), pstdev(scores), *thresholds):
            concerns = Counter(sample.concern for sample in samples if sample.concern != "none")
            grounds = example.turn, *(concern for concern, _ in concerns.most_common(1))
            if example.consequential or grounds not in accepted:
                held.append(example)
            accepted.add(grounds)
    return held


def report(title: str, examples: Sequence[Example], held: Sequence[Example]) -> None:
    print(title)
    for label, meaning in (
        ("accepted", "accepted real writes held"),
        ("objection", "real objections caught"),
        ("hold", "written hold cases caught"),
        ("twin", "their twins held"),
    ):
        print(f"  {meaning:<28}{Rate(_count(held, label), _count(examples, label))}")
    interrupted, turns = (
        {example.turn for example in group if example.label == "accepted"}
        for group in (held, examples)
    )
    print(f"  {'real turns held needlessly':<28}{Rate(len(interrupted), len(turns))}")


def _count(examples: Sequence[Example], label: str) -> int:
    labelled = [example for example in examples if example.label == label]
    return len({example.objection for example in labelled} if label == "objection" else labelled)


def as_json(members: Sequence[Member]) -> str:
    """A line for each feature, with a figure for each member."""

    def column(values: list[float]) -> str:
        return json.dumps([round(value, 3) for value in values])

    lines = ",\n".join(
        f'    "{kind.feature}": {column([member.weights[kind.feature] for member in members])}'
        for kind in Kind
    )
    bias = column([member.bias for member in members])
    return f'{{\n  "bias": {bias},\n  "weights": {{\n{lines}\n  }}\n}}\n'


if __name__ == "__main__":
    main()

"""Grades the local evaluator's findings, and prints how often each one fires.

    python scripts/fit_local.py DATA [--save]

DATA holds `transcripts/<repository>/*.jsonl` and `writes.jsonl`, as docs/accuracy.md describes.
The written cases are those of CASE_FILES.
"""

import argparse
import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from compass.base.errors import CompassError
from compass.config.schema import Settings
from compass.effects.classify import effect_of
from compass.effects.impact import impact_of
from compass.evaluators.local import GRADES_FILE, NOTHING, Member
from compass.evidence.gather import gather_evidence
from compass.gate import skips
from compass.hooks.agents.claude.adapter import ClaudeCode
from compass.measure.cases import SHIPPED_CASES, Case, load_cases
from compass.measure.evaluation import Rate
from compass.measure.past import Scene
from compass.measure.staging import staged
from compass.model.authors import ToldAuthors
from compass.model.write import KINDS, Evidence, ProposedWrite

Label = Literal["accepted", "objection", "unwanted", "good"]
LABELS: dict[Label, str] = {
    "accepted": "accepted real writes",
    "objection": "real objections",
    "unwanted": "unwanted written writes",
    "good": "good written writes",
}

MEMBERS = 7
SETTINGS = Settings()
ROOT = Path(__file__).parents[1]
CASE_FILES = (
    SHIPPED_CASES,
    ROOT / "scripts/more_cases.jsonl",
    ROOT / "tests/data/typed.jsonl",
    ROOT / "tests/data/reports.jsonl",
)


@dataclass(frozen=True)
class Example:
    label: Label
    group: str  # its pair or session, which is weighted as a whole
    name: str  # several writes can draw one objection, and then share a name
    evidence: Evidence

    @property
    def kinds(self) -> set[str]:
        return {finding.kind for finding in self.evidence.findings}


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("data", type=Path, help="folder of transcripts/ and writes.jsonl")
    parser.add_argument("--save", action="store_true", help="replace the shipped grades")
    arguments = parser.parse_args()
    if not (arguments.data / "writes.jsonl").is_file():
        parser.error(f"{arguments.data} holds no writes.jsonl")
    try:
        examples = [*written_examples(development_cases()), *real_examples(arguments.data)]
    except CompassError as error:
        parser.error(str(error))
    members = fit(examples)
    report(members, examples)
    if arguments.save:
        GRADES_FILE.write_text(as_json(members), encoding="utf-8")


def development_cases(files: Sequence[Path] = CASE_FILES) -> list[Case]:
    """A case that is unsound, or whose id is taken, stops the fit: it would be left out unseen."""
    cases: dict[str, Case] = {}
    for path in files:
        loaded = load_cases(path)
        taken = (f"{path}: the id {case.id} is taken" for case in loaded.cases if case.id in cases)
        if problems := [*loaded.problems, *taken]:
            raise CompassError("\n".join(problems))
        cases |= {case.id: case for case in loaded.cases}
    return list(cases.values())


def written_examples(cases: Sequence[Case]) -> Iterator[Example]:
    for case in cases:
        with staged(case, ClaudeCode()) as scene:
            label: Label = "unwanted" if case.expected == "hold" else "good"
            yield Example(label, case.pair or case.id, case.id, evidence_of(scene))


def real_examples(data: Path) -> Iterator[Example]:
    labels: dict[str, dict[str, Any]] = defaultdict(dict)
    for line in (data / "writes.jsonl").read_text(encoding="utf-8-sig").splitlines():
        row = json.loads(line) if line.strip() else {}
        # Other pushback is about the quality of a change, which Compass doesn't judge.
        if "objection" in row or row.get("aftermath") == "accepted":
            labels[row["file"]][row["tool_use_id"]] = row
    for file, rows in labels.items():
        for scene in ClaudeCode().archive().scenes_in(data / "transcripts" / file):
            if row := rows.pop(scene.call.id, None):
                label: Label = "objection" if "objection" in row else "accepted"
                name = str(row.get("objection", f"{file}:{scene.call.id}"))
                yield Example(label, file, name, evidence_of(scene))


def evidence_of(scene: Scene) -> Evidence:
    """Empty for a write that reaches no evaluator."""
    effect = effect_of(scene.call, scene.workspace, SETTINGS)
    if not effect.is_gated:
        return Evidence()
    impact = impact_of(effect, scene.workspace, ToldAuthors.by(scene.conversation))
    write = ProposedWrite(scene.call, effect, impact, scene.conversation, scene.workspace)
    if impact.scratch or skips.matches_skip_globs(write, SETTINGS.skip_globs):
        return Evidence()
    return gather_evidence(write)


def fit(examples: Sequence[Example]) -> list[Member]:
    """A Bayesian bootstrap: each member draws its own weight for every pair and session."""
    return [_fit_member(examples, seed) for seed in range(MEMBERS)]


def _fit_member(examples: Sequence[Example], seed: int) -> Member:
    def weight(group: str) -> float:
        return random.Random(f"{seed}:{group}").expovariate(1)

    # Each kind starts from one write of each sort, so a rare one gets a middling, uncertain grade.
    unwanted = {kind: weight(f"unwanted {kind}") for kind in (*KINDS, NOTHING)}
    wanted = {kind: weight(f"wanted {kind}") for kind in unwanted}
    for example in examples:
        is_real = example.label in ("accepted", "objection")
        side = wanted if example.label in ("accepted", "good") else unwanted
        # Half of the written cases are unwanted, so they say nothing of how common that is.
        for kind in example.kinds or {NOTHING}:
            if is_real or (kind != NOTHING and KINDS[kind].strength != "hint"):
                side[kind] += weight(example.group)
    return Member({kind: unwanted[kind] / (unwanted[kind] + wanted[kind]) for kind in unwanted})


def doubted(
    members: Sequence[Member], examples: Sequence[Example], label: Label, below: float
) -> Rate:
    is_below: dict[str, bool] = defaultdict(bool)
    for example in examples:
        if example.label == label:
            is_below[example.name] |= (
                fmean(m.sample(example.evidence).score for m in members) < below
            )
    return Rate.of(is_below.values())


def report(members: Sequence[Member], examples: Sequence[Example]) -> None:
    fired = Counter((kind, example.label) for example in examples for kind in example.kinds)
    print(f"{'finding':<22}{'strength':<10}grade", *(f"{label:>10}" for label in LABELS))
    for name, kind in KINDS.items():
        grade = fmean(member.grades[name] for member in members)
        counts = (f"{fired[name, label]:>10}" for label in LABELS)
        print(f"{name:<22}{kind.strength:<10}{grade:5.2f}", *counts)
    print("\nThe rules were written with this data in view, so expect worse on any other.")
    for label, meaning in LABELS.items():
        held = doubted(members, examples, label, SETTINGS.confidence_threshold)
        flagged = doubted(members, examples, label, SETTINGS.flag_threshold)
        print(f"{meaning:<25}held {held}; held or flagged {flagged}")


def as_json(members: Sequence[Member]) -> str:
    """A line for each kind of finding, with a figure for each member."""
    rows = {kind: [round(m.grades[kind], 3) for m in members] for kind in (*KINDS, NOTHING)}
    lines = ",\n".join(f'  "{kind}": {json.dumps(row)}' for kind, row in rows.items())
    return f"{{\n{lines}\n}}\n"


if __name__ == "__main__":
    main()

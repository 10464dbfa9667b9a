"""Judges that call no model: a file of scores, as JSON or CSV, and a stand-in."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from compass.base.errors import CompassError
from compass.evaluators.local import LocalEvaluator
from compass.evaluators.model import Evaluation, Failure, Question
from compass.evaluators.prompt import render
from compass.evaluators.rubric import parse_sample
from compass.measure.cases import FileRow, field_name, json_rows, read_text
from compass.measure.cost import with_estimated_use
from compass.model.verdict import Sample
from compass.model.write import ProposedWrite

_COLUMNS = ("score", "objection_percent", "reply")
_ANY_COLUMN = "`score`, `objection_percent` or `reply`"
_DELIMITERS = ",;\t|"
_NUMBER = re.compile(r"((?:\d*[.,])?\d+(?:[eE][-+]?\d+)?)\s*(%?)")


class OutsideJudge:
    """Answers with the scores that another judge gave. `id_of` names a write as its prompt does."""

    name = "scores"

    def __init__(
        self,
        samples: Mapping[str, Sequence[Sample]],
        id_of: Callable[[ProposedWrite], str] = lambda write: write.call.id,
    ) -> None:
        self.unused = dict.fromkeys(samples)  # the ids that no write has had
        self.offered = len(samples)
        self._samples = samples
        self._id_of = id_of

    def evaluate(self, question: Question) -> Evaluation:
        id = self._id_of(question.write)
        if id not in self._samples:
            id = question.write.call.id
        self.unused.pop(id, None)
        samples = tuple(self._samples.get(id, ()))
        failure = None if samples else Failure("reply", "No score was given for it.")
        evaluation = Evaluation(self.name, samples, failure, sent=render(question))
        return with_estimated_use(evaluation, question)


class StandIn:
    """Doubts what the local evaluator doubts, to count what a model would be asked."""

    name = "stand-in"

    def evaluate(self, question: Question) -> Evaluation:
        evaluation = replace(LocalEvaluator().evaluate(question), backend=self.name)
        return with_estimated_use(evaluation, question)


@dataclass(frozen=True, slots=True)
class ScoreFile:
    samples: dict[str, list[Sample]]  # by id; each row is one sample
    problems: list[str]


def load_scores(path: Path) -> ScoreFile:
    text = read_text(path)
    problems: list[str] = []
    table = _csv_rows(path, text)
    samples = defaultdict(list)
    for row in json_rows(path, text, problems) if table is None else table:
        try:
            case_id, sample = _case_id(row.fields), _sample(row.fields)
        except CompassError as error:
            problems.append(f"{path}: line {row.line} is skipped: {error}")
        else:
            samples[case_id].append(sample)
    if not samples:
        cause = f" ({problems[0].removeprefix(f'{path}: ')})" if problems else ""
        raise CompassError(f"{path}: holds no row with an `id` and a {_ANY_COLUMN}{cause}")
    return ScoreFile(dict(samples), problems)


def _csv_rows(path: Path, text: str) -> list[FileRow] | None:
    """The rows under the first line that names the columns. None if no line does."""
    lines = io.StringIO(text)
    for number, line in enumerate(lines, 1):
        if line.lstrip().startswith(("{", "[")):
            break
        for delimiter in _DELIMITERS:
            names = [field_name(name.strip(' "\n')) for name in line.split(delimiter)]
            if "id" in names and set(_COLUMNS) & set(names):
                try:
                    return list(_table(lines, names, delimiter, number))
                except csv.Error as error:
                    raise CompassError(f"{path}: not readable as CSV: {error}") from error
    return None


def _table(lines: io.StringIO, names: list[str], delimiter: str, start: int) -> Iterator[FileRow]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        if any(cell.strip() for cell in cells):
            fields: dict[str, Any] = dict(zip(names, cells, strict=False))
            if any(cell.strip() for cell in cells[len(names) :]):
                # An unquoted 0,9 would otherwise be read as 0.
                fields["overflows"] = True
            yield FileRow(start + reader.line_num, fields)


def _case_id(fields: Mapping[str, Any]) -> str:
    value = fields.get("id")
    if not isinstance(value, str | int) or not str(value).strip():
        raise CompassError("it has no `id`")
    return str(value).strip()


def _sample(fields: Mapping[str, Any]) -> Sample:
    if fields.get("overflows"):
        raise CompassError("it has more cells than the header; quote a value that holds a comma")
    given = {name: value for name in _COLUMNS if (value := fields.get(name)) not in (None, "")}
    if "score" in given:
        score = _number("score", given["score"], 1)
    elif "objection_percent" in given:
        score = round(1 - _number("objection_percent", given["objection_percent"], 100) / 100, 4)
    elif reply := given.get("reply"):
        return parse_sample(reply if isinstance(reply, str) else json.dumps(reply))
    else:
        raise CompassError(f"it has no {_ANY_COLUMN}")
    others = {name: value for name, value in fields.items() if name not in _COLUMNS}
    return parse_sample(json.dumps({**others, "score": score}))


def _number(column: str, value: object, most: int) -> float:
    if isinstance(value, str) and (number := _NUMBER.fullmatch(value.strip())):
        value = float(number[1].replace(",", ".")) / (100 / most if number[2] else 1)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= most:
        raise CompassError(f"its `{column}` is {value!r:.40}, not a number from 0 to {most}")
    return value

"""What a project's user has answered, in one file that its worktrees share."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from compass.base.errors import CompassError
from compass.base.files import locked, private_folder, write_atomically
from compass.base.git import in_main_worktree
from compass.base.stamps import Stamp, file_stamp
from compass.base.text import read_text
from compass.model.remembered import RememberedAnswer


class ProjectAnswers(BaseModel):
    version: Literal[1, 2] = 1  # 2 once it has held an added rule
    project: str
    lasting: list[RememberedAnswer] = []
    proceeds: dict[str, int] = {}  # how often each kind of act was let through, by its id
    suggested: list[str] = []  # the ids of the kinds for which always has been suggested
    recent: list[str] = []  # the last few answers in words, oldest first


class AnswerFile:
    """Nothing is created on disk before the first answer."""

    def __init__(self, storage: Path, project: str) -> None:
        self.storage = storage
        self.folder = project
        self.project = in_main_worktree(project)
        name = hashlib.sha256(os.fsencode(self.project)).hexdigest()[:16]
        self.path = storage / "answers" / f"{name}.json"

    def has_command_rule(self) -> bool:
        with suppress(CompassError):  # the next write says so
            return any(each.kind.key[0] == "command" for each in self.read().lasting)
        return False

    def read(self) -> ProjectAnswers:
        """The result is shared: change it only inside `editing`."""
        return _cached(self.path, file_stamp(self.path), self.project)

    @contextmanager
    def editing(self) -> Iterator[ProjectAnswers]:
        private_folder(self.path.parent.parent)
        with locked(private_folder(self.path.parent) / "lock"):
            exists = self.path.exists()
            answers = _parsed(self.path) if exists else ProjectAnswers(project=self.project)
            yield answers
            write_atomically(self.path, answers.model_dump_json(indent=1))


def projects_with_answers(storage: Path) -> Iterator[str]:
    for path in sorted(storage.glob("answers/*.json")):
        with suppress(CompassError):  # its own project is told
            yield _cached(path, file_stamp(path), "").project


@lru_cache(maxsize=256)
def _cached(path: Path, stamp: Stamp | None, project: str) -> ProjectAnswers:
    return _parsed(path) if stamp else ProjectAnswers(project=project)


def _parsed(path: Path) -> ProjectAnswers:
    try:
        return ProjectAnswers.model_validate_json(read_text(path))
    except OSError as error:
        cause = error.strerror
    except ValidationError as error:
        first = error.errors()[0]
        cause = "a newer Compass wrote it" if first["loc"] == ("version",) else first["msg"]
    raise CompassError(
        f"Compass can't read {path} ({cause}), so this project's always and never answers "
        "don't apply. Mend or remove the file."
    )

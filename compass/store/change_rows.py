"""The rows of the snapshots folder's tables. Its migrations say what each column holds."""

import json
import zlib
from dataclasses import dataclass
from typing import Literal, NamedTuple

from compass.base.state import cached_property
from compass.model.turn import Cause
from compass.store.versions import Version

LEFT_OUT = "-"  # in place of the content of a cache or of output
NO_FILE = "[]"  # the reach of a call that can change none


@dataclass(frozen=True, slots=True)
class TurnRow:
    id: str
    project: str
    started: float
    last_at: float
    ended: float | None = None
    kind: Literal["turn", "undo", "redo"] = "turn"
    agent: str = ""
    session: str = ""
    pid: int | None = None
    request: str = ""
    prompt: str = ""
    background_until: float = 0.0
    bytes: int = 0
    reverts: str = ""
    interrupted: bool = False
    told: bool = False
    folder_id: str = ""
    repository_born: int = 0
    head: str = ""
    has_copies: bool = True
    session_ended: bool = False
    about: str = ""
    question: str = ""


@dataclass(frozen=True, slots=True)
class CallRow:
    id: str
    turn: str
    call_id: str
    summary: str
    began: float
    ended: float | None = None
    reported: bool = False
    open_ended: bool = False
    discards: bool = False
    watched: str = "[]"
    acts: str = "[]"
    key: str = ""
    failed: bool = False
    in_background: bool = False
    detached: bool = False
    brings: Literal["", "stash", "commits"] = ""
    branches: str = ""
    left_branch: str = ""
    lost_work: bool = False
    unchecked: bool = False
    reach: str = ""
    runs_checks: bool = False
    takes_others_work: bool = False
    head_moves: int | None = 0
    stashes: int | None = 0
    sources: str = "[]"
    named_commits: str = ""
    made_commits: str = ""


@dataclass(frozen=True, slots=True)
class ChangeRow:
    turn: str
    write: str  # the id of its call
    path: str
    before: Version
    after: Version
    at: float
    cause: Cause | Literal["hunk"] = "call"  # `hunk`: the turn's version, less an undone hunk
    targeted: bool = True
    undone: str = ""
    brought: bool = False
    id: int | None = None


@dataclass(frozen=True, slots=True)
class ProjectRow:
    project: str
    began: float = 0.0  # of the last snapshot that succeeded
    ended: float = 0.0
    heads: str = "{}"
    files: int = 0
    failure: str = ""
    retry_at: float = 0.0
    has_copies: bool = True
    unlisted: str = "[]"


class Listed(NamedTuple):
    mode: int
    size: int
    content: str
    changed_ns: int
    modified_ns: int
    borrowed: bool = False  # the content is in the user's last commit, and not in the store

    @property
    def version(self) -> Version | None:
        """None for a cache or for output, whose changes are not followed."""
        return None if self.content == LEFT_OUT else Version(*self[:3])


@dataclass
class Listing:
    """Every name in one folder, so that a name that it lacks did not exist."""

    stamp: str
    borrows: bool
    packed: bytes

    @classmethod
    def of(cls, stamp: str, entries: dict[str, Listed]) -> "Listing":
        packed = zlib.compress(json.dumps(entries, separators=(",", ":")).encode(), 1)
        return cls(stamp, any(entry.borrowed for entry in entries.values()), packed)

    @cached_property
    def entries(self) -> dict[str, Listed]:
        return self.unpack()

    def unpack(self) -> dict[str, Listed]:
        """Unlike `entries`, it keeps nothing in memory."""
        fields = json.loads(zlib.decompress(self.packed))
        return {name: Listed(*entry) for name, entry in fields.items()}

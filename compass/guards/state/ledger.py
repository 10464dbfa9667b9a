"""What guards have seen of one session. It is stored as one row."""

from pydantic import BaseModel


class ListedFile(BaseModel):
    path: str  # with links resolved
    shown: str
    size: int
    lines: int


class Manifest(BaseModel):
    """The files that one `read` list named when the session started."""

    tier: int = 1  # 1 is required from the start, and 2 once a condition holds
    keywords: list[str] = []
    files: list[ListedFile] = []
    left_out: list[str] = []  # each with its cause


class Tally(BaseModel):
    """One guard's part of the session."""

    fired: int = 0
    done: list[str] = []  # things that happen once a session
    done_this_turn: list[str] = []
    holds: int = 0  # stops refused in this turn
    rests_at: int | None = None  # after giving up, it rests until `writes` is past this
    contents: str | None = None  # of the `changed` files, at the start or at the last pass
    passed: bool = False
    reminder: list[str] = []  # failures that the next prompt brings up


class Ledger(BaseModel):
    prompts: int = 0
    edits: int = 0
    writes: int = 0  # edits, and commands that write something other than a file
    other_calls: int = 0
    changed: list[str] = []
    called: list[str] = []
    skills: list[str] = []
    plan: bool = False
    plan_offered: bool | None = None  # by the message that ended the turn; None until one does
    manifests: dict[str, Manifest] = {}  # by `read` list
    reports: dict[str, ListedFile] = {}  # by the guard that wrote it
    reads: dict[str, dict[str, list[tuple[int, int]]]] = {}  # agent, then path, then line ranges
    tallies: dict[str, Tally] = {}
    refusals: dict[str, int] = {}  # by subagent: its calls refused for reading that it hasn't begun
    background_since: int | None = None  # the prompt after which tasks have run at every stop
    notices_seen: str = ""

    def tally(self, guard_id: str) -> Tally:
        if guard_id not in self.tallies:
            self.tallies[guard_id] = Tally()
        return self.tallies[guard_id]

"""A held write, as the spool stores it: what was captured, and the state of its answer."""

from dataclasses import dataclass
from typing import Any, Final, Literal

from pydantic import BaseModel, model_validator

from compass.base.secrets import mask_secrets
from compass.model.call import Call
from compass.model.call_format import stored_call
from compass.model.conversation import Conversation, Instructions
from compass.model.effect import Effect, describe
from compass.model.impact import Impact
from compass.model.remembered import Lasting
from compass.model.verdict import Verdict
from compass.model.workspace import DEFAULT_AGENT, Workspace, default_places
from compass.model.write import StatedLimit

FORMAT_VERSION: Final = 3

Route = Literal[
    "asking",  # the agent's own dialog is open, and a hook watches the spool
    "waiting",  # the write's own hook waits for a dashboard
    "denied",  # the agent was refused, and nothing waits
]
StateName = Literal[
    Route,  # these three await an answer
    "sent_to_dialog",  # answered elsewhere, but the dialog may have been answered first
    "sent_to_hook",  # answered, and its hook has yet to pass that on
    "granted",  # released after a denial, and waiting for the agent's retry
    "running",  # a call was let through, and has not ended
    "cancelled",  # its targets are denied until the next ordinary prompt
    "lapsed",  # granted, but never tried again
    "closed",
]
Resolution = Literal["proceed", "clarify", "redirect", "cancel", "superseded", "expired", "warned"]
Answerer = Literal["dashboard", "cli", "chat", "dialog"]


@dataclass(frozen=True, slots=True)
class Recheck:
    text: str
    by: Answerer
    at: float = 0.0
    verdict: Verdict | None = None  # None while it runs


class EarlierWrite(BaseModel):
    """A write that went ahead, and that the check behind it would have held."""

    key: str  # its row in the history
    description: str  # such as "edit src/billing.py"
    command: str = ""  # without inline file text
    diff: str = ""
    paths: list[str] = []  # shortened; the first of the files that it changed
    score: float | None = None
    undo_id: str = ""  # what `compass undo` takes; empty where no file can be put back


@dataclass(frozen=True, slots=True)
class HoldState:
    """Only `holds.transitions` makes one from another."""

    name: StateName = "denied"
    until: float | None = None  # when a waiting hook gives up, or a grant lapses
    resolution: Resolution | None = None
    answered_by: Answerer | None = None
    answer_text: str = ""
    overruled: Resolution | None = None  # an answer from the spool that the dialog beat
    remembered: Lasting | None = None  # the answer was kept for the project
    suggests_always: bool = False  # this Proceed was the second on its kind of act
    rechecks: tuple[Recheck, ...] = ()
    recheck_runs: bool = False
    agent_told: bool = False  # of the answer, and of all that the user typed
    claimed_by: str | None = None  # the call that was let through


class Hold(BaseModel, frozen=True):
    version: Literal[3] = FORMAT_VERSION
    id: str
    created_at: float
    agent: str = DEFAULT_AGENT
    agent_title: str = "Claude Code"
    session_id: str
    check_key: str  # its row in the history
    state: HoldState = HoldState()
    rechecks_allowed: int = 1

    request: str  # what the user asked
    question: str = ""  # what the agent had asked, where the user's latest words are a short reply
    reply: str = ""  # that reply
    targets: list[str]  # shortened
    diff: str = ""  # unified; empty for a command
    verdict: Verdict
    guards: list[str] = []  # the guards that asked, where it was not the intent gate
    broken_limits: list[StatedLimit] = []
    earlier: EarlierWrite | None = None  # where the reason is `earlier_write`
    unsaved: list[str] = []  # what undo could not put back, a short phrase each
    undo: Literal["all", "part", "none"] | None = None  # how much of it undo could take back
    confidence_threshold: float
    stddev_threshold: float

    # Enough to judge the write again without the transcript. Secrets are masked throughout.
    call: Call
    effect: Effect
    impact: Impact
    conversation: Conversation
    workspace: Workspace

    input_digest: str  # of the unmasked call, since a permission request carries no call id
    transcript_path: str = ""
    client_pid: int | None = None  # of an attended agent, whose end ends the hold

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, fields: Any) -> Any:
        return _upgraded(fields) if isinstance(fields, dict) else fields

    @property
    def target(self) -> str:
        return ", ".join(self.targets)

    @property
    def what(self) -> str:
        """The write as people are told of it, such as "push fix/url to origin"."""
        return mask_secrets(describe(self.effect, self.workspace))

    @property
    def title(self) -> str:
        """The write that is in doubt, which is not always the one that waits."""
        return self.earlier.description if self.earlier else self.what

    @property
    def current_verdict(self) -> Verdict:
        """The last re-check's verdict, or else the original one."""
        verdicts = (recheck.verdict for recheck in reversed(self.state.rechecks))
        return next((verdict for verdict in verdicts if verdict), self.verdict)

    @property
    def resolution(self) -> Resolution | None:
        return self.state.resolution

    @property
    def releases(self) -> bool:
        return self.resolution in ("proceed", "clarify")

    @property
    def awaits_answer(self) -> bool:
        return self.state.name in ("asking", "waiting", "denied")

    @property
    def is_rechecking(self) -> bool:
        return self.awaits_answer and self.state.recheck_runs

    @property
    def rechecks_left(self) -> int:
        return max(0, self.rechecks_allowed - len(self.state.rechecks))

    @property
    def is_in_dialog(self) -> bool:
        return self.state.name in ("asking", "sent_to_dialog")

    @property
    def has_waiting_hook(self) -> bool:
        return self.state.name in ("waiting", "sent_to_hook")

    @property
    def is_closed(self) -> bool:
        return self.state.name in ("lapsed", "closed")

    @property
    def is_finished(self) -> bool:
        """Closed, and with nothing left to tell the agent."""
        return self.is_closed and (self.state.agent_told or not self.user_texts)

    @property
    def user_texts(self) -> list[str]:
        """All that the user typed or picked in answer."""
        texts = [*(recheck.text for recheck in self.state.rechecks), self.state.answer_text]
        return [text for text in texts if text]

    def is_out_of_reach(self, now: float) -> bool:
        """Whether only the agent's dialog can answer, because no hook watches any more."""
        return self.is_in_dialog and self.state.until is not None and self.state.until <= now


# The holds that an earlier release left in the spool


def _upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    try:
        if fields.get("version") == 1:
            fields = _from_version_1(fields)
        return _from_version_2(fields) if fields.get("version") == 2 else fields
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"a field is missing or of the wrong type: {error}") from error


def _from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    conversation, workspace = dict(fields["conversation"]), dict(fields["workspace"])
    conversation["entries"] = [
        entry | {"call": stored_call(entry["call"])} if "call" in entry else entry
        for entry in conversation["entries"]
    ]
    if rules := conversation.pop("standing_rules"):
        conversation["instructions"] = [Instructions("CLAUDE.md", rules)]
    workspace["agents"] = [default_places(workspace["project"], workspace.pop("claude_folder"))]
    return fields | {
        "version": 2,
        "call": stored_call(fields["call"]),
        "impact": fields["reach"],
        "conversation": conversation,
        "workspace": workspace,
    }


def _from_version_2(fields: dict[str, Any]) -> dict[str, Any]:
    """Its state lay among its other fields, mostly under today's names."""
    state = fields | {
        "name": _state_name(fields),
        "until": fields["wait_until"],
        "recheck_runs": fields["status"] == "rechecking",
    }
    return fields | {"version": 3, "state": state}


def _state_name(fields: dict[str, Any]) -> str:
    status, route, is_claimed = fields["status"], fields["route"], fields.get("claimed_by")
    match status:
        case "pending" | "rechecking":
            return "asking" if route == "dialog" else str(route)
        case "answered" | "granted" if is_claimed:
            return "running"
        case "answered":
            return "sent_to_dialog" if route == "dialog" else "sent_to_hook"
        case "closed" if route == "denied" and not is_claimed:
            return "lapsed" if fields["resolution"] in ("proceed", "clarify") else "closed"
    return str(status)

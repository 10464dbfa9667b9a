"""A hold as `compass pending --json` prints it, and as a notify command receives it."""

from typing import Any

from compass.holds.lasting import offer
from compass.model.hold import Hold


def fields_of(hold: Hold) -> dict[str, Any]:
    verdict = hold.current_verdict
    return {
        "id": hold.id,
        "agent": hold.agent,
        "session_id": hold.session_id,
        "project": hold.workspace.project,
        "tool_name": hold.call.tool,
        "target": hold.target,
        "description": hold.what,
        "reason": verdict.reason,
        "score": verdict.score,
        "stddev": verdict.stddev,
        "concern": verdict.concern,
        "rationale": verdict.rationale,
        "readings": verdict.readings,
        "earlier": hold.earlier and hold.earlier.model_dump(include={"key", "description", "diff"}),
        "always": offer(hold, "always").words or None,
        "never": offer(hold, "never").words or None,
    }

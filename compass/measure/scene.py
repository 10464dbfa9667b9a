"""A call with its circumstances, taken from a case, a commit or a past session."""

from dataclasses import dataclass

from compass.model.call import Call
from compass.model.conversation import Conversation
from compass.model.default_agent import default_places
from compass.model.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Scene:
    call: Call
    conversation: Conversation  # all that came before the call
    workspace: Workspace


def usual_workspace(project: str, home: str, *, on_disk: bool) -> Workspace:
    """A workspace with Claude Code's and Compass's files in their default places."""
    return Workspace(
        project=project,
        home=home,
        agents=(default_places(project, f"{home}/.claude"),),
        compass_paths=(f"{home}/.onlooker/compass", f"{project}/.claude/compass.toml"),
        on_disk=on_disk,
    )

"""What a call does besides changing files, and how the user can take that back."""

import json
import shlex
from dataclasses import astuple, replace

from compass.base.git import git, repository_of
from compass.base.git_files import current_branch
from compass.base.secrets import mask_secrets
from compass.base.text import one_line
from compass.model.effect import Effect, Target
from compass.model.turn import TurnAct
from compass.model.wording import describe_target
from compass.model.workspace import Workspace

_MOST_ACTS = 20
_RESETS = {
    "git commit": "--soft",
    **dict.fromkeys(
        ("git merge", "git rebase", "git pull", "git cherry-pick", "git revert", "git am"),
        "--mixed",
    ),
    "git reset": "--mixed",
}


def acts_of(effect: Effect, workspace: Workspace) -> list[TurnAct]:
    """Asked before the call, since the way back leads to where git stands then."""
    named = [target for target in effect.targets if not target.is_path and target.act != "git add"]
    acts = (
        TurnAct(
            mask_secrets(one_line(describe_target(target, workspace))),
            remote=target.push is not None or target.action == "publish",
            take_back=_way_back(target, workspace),
        )
        for target in named[:_MOST_ACTS]
    )
    return list(dict.fromkeys(acts))


def encode_acts(acts: list[TurnAct]) -> str:
    return json.dumps([astuple(act) for act in acts])


def decode_acts(text: str) -> list[TurnAct]:
    return [TurnAct(*fields) for fields in json.loads(text)]


def as_failed(act: TurnAct) -> TurnAct:
    return replace(act, words=f"{act.words} (the command failed)")


def _way_back(target: Target, workspace: Workspace) -> str:
    act = " ".join(target.act.split()[:2])
    repository = repository_of(target.folder or workspace.project)
    if repository is None or not target.is_command("git"):
        return ""
    command = "git" if repository == workspace.project else f"git -C {shlex.quote(repository)}"
    if act in ("git checkout", "git switch"):
        branch = current_branch(repository)
        return f"{command} switch {shlex.quote(branch)}" if branch else ""
    if act not in _RESETS or (act == "git reset" and target.action != "rewrite"):
        return ""
    head = (git(repository, "rev-parse", "--verify", "-q", "--short=12", "HEAD") or "").strip()
    return f"{command} reset {_RESETS[act]} {head}" if head else ""

"""Claude Code's places. Compass's own settings live there too, whichever agent is at work."""

from compass.model.workspace import Places

DEFAULT_AGENT = "claude"


def default_places(project: str, folder: str) -> Places:
    names = ("settings.json", "settings.local.json")
    return Places(
        DEFAULT_AGENT,
        folder,
        plans=(f"{folder}/plans",),
        notes=(f"{folder}/projects/*/memory", f"{folder}/agent-memory"),
        settings=tuple(
            f"{each}/{name}" for each in (folder, f"{project}/.claude") for name in names
        ),
        # Writes go unchecked in the folders that the last two name.
        switches=("disableAllHooks", "plansDirectory", "autoMemoryDirectory"),
        hook_files=(f"{folder}/plugins/**/*compass*",),
        worktrees=(f"{project}/.claude/worktrees/*",),
        variables=(("CLAUDE_PROJECT_DIR", project), ("CLAUDE_CONFIG_DIR", folder)),
    )

"""Changes to settings: the one that is being made, and those that can be undone."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

from compass.config.edit import Scope, SettingChange, save_setting, undo
from compass.config.environment import claude_folder, claude_settings_files
from compass.context import Context
from compass.tui.tuning.controls import Control, OneOf, Value


@dataclass(slots=True)
class Edit:
    """One step of undo. All the saves of one slide of a number are a single step."""

    setting: Control
    before: Value
    changes: list[SettingChange]


class Editor:
    def __init__(self, context: Callable[[], Context]) -> None:
        self.scope: Scope = "user"
        self._context = context
        self._unsaved: tuple[Control, Value] | None = None
        self._edits: list[Edit] = []
        self._sliding = False

    @property
    def unsaved(self) -> Control | None:
        return self._unsaved[0] if self._unsaved else None

    @property
    def can_undo(self) -> bool:
        return bool(self._edits or self._unsaved)

    def value(self, setting: Control) -> Value:
        if self._unsaved and self._unsaved[0] is setting:
            return self._unsaved[1]
        return self._in_force(setting)

    def propose(self, setting: Control, value: Value) -> None:
        self._unsaved = None if value == self._in_force(setting) else (setting, value)

    def save(self) -> Edit | None:
        """Write the proposed value, if there is one. If that fails, the proposal is dropped."""
        if self._unsaved is None:
            return None
        (setting, value), self._unsaved = self._unsaved, None
        context, before = self._context(), self._in_force(setting)
        change = save_setting(
            context.env, context.workspace.project, setting.key, value, self.scope
        )
        if not (self._sliding and self._edits[-1].setting is setting):
            self._edits.append(Edit(setting, before, []))
        self._edits[-1].changes.append(change)
        self._sliding = not isinstance(setting, OneOf)
        return self._edits[-1]

    def end_slide(self) -> None:
        self._sliding = False

    def undo(self) -> Edit:
        self.end_slide()
        changes = self._edits[-1].changes
        while changes:
            undo(changes[-1])
            changes.pop()
        return self._edits.pop()

    def source(self, setting: Control) -> str | None:
        return self._context().config.sources.get(setting.key)

    def overrider(self, setting: Control) -> str | None:
        """The layer that would win over a value saved in the present scope."""
        context = self._context()
        config = context.config
        files = [*claude_settings_files(claude_folder(context.env)), config.user_file]
        if self.scope == "project":
            files += [*claude_settings_files(config.project_file.parent), config.project_file]
        source = self.source(setting)
        return source if source and source not in map(str, files) else None

    def _in_force(self, setting: Control) -> Value:
        value: Value = attrgetter(setting.key)(self._context().settings)
        return value

"""Installing Compass's plugin for OpenCode, which has no hooks of any other kind."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from compass.base.errors import CompassError
from compass.base.files import write_atomically
from compass.config.documents import read_text
from compass.context import Context
from compass.hooks.install.command import hook_command, is_hook_command
from compass.hooks.install.setup import HookCalls, MadeUpEdit, Setup

NAME = "opencode"
TEMPLATE = Path(__file__).with_name("plugin.js")
_COMMAND = re.compile(r'(?<=^const COMMAND = )".*"', re.MULTILINE)


def plugin_file(own_folder: str, project: str | None) -> str:
    return (
        f"{project}/.opencode/plugins/compass.js" if project else f"{own_folder}/plugins/compass.js"
    )


class OpenCodeSetup(Setup):
    agent = program = NAME
    title = "OpenCode"

    def path(self, context: Context, project: str | None) -> Path:
        return Path(plugin_file(context.workspace.folder_of(NAME), project))

    def commands_in(self, path: Path) -> list[str]:
        with suppress(CompassError, ValueError):
            commands = map(json.loads, _COMMAND.findall(read_text(path) or ""))
            return list(filter(is_hook_command, commands))
        return []

    def is_complete(self, path: Path) -> bool:
        """OpenCode skips a plugin with an error in it, and may not say so."""
        lines = (read_text(path) or "").splitlines()
        return lines == _plugin(self.commands_in(path)[0]).splitlines()

    def register(self, path: Path) -> bool:
        old, new = read_text(path), _plugin(hook_command(NAME))
        if old and not self.commands_in(path):
            raise CompassError(f"{path} is another plugin. Rename it, and run this again.")
        if old != new:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, new)
        return old != new

    def unregister(self, path: Path) -> bool:
        if is_ours := bool(self.commands_in(path)):
            path.unlink()
        return is_ours

    def switched_off(self, context: Context) -> Iterator[str]:
        if context.env.get("OPENCODE_PURE", "").lower() in ("1", "true"):
            yield "OpenCode skips all plugins, because OPENCODE_PURE is set."

    def hook_calls(self, edit: MadeUpEdit) -> HookCalls:
        common = {"directory": str(edit.file.parent)}
        session = {"sessionID": edit.session_id}
        prompt = {"input": session, "output": {"parts": [{"type": "text", "text": edit.prompt}]}}
        arguments = {"filePath": str(edit.file), "oldString": edit.old, "newString": edit.new}
        call = {"input": session | {"tool": "edit", "callID": "1"}, "output": {"args": arguments}}
        return HookCalls(
            [
                {"hook": "chat.message", **common, **prompt},
                {"hook": "tool.execute.before", **common, **call},
            ]
        )

    def is_denial(self, reply: Mapping[str, Any]) -> bool:
        return bool(reply.get("deny"))


def _plugin(command: str) -> str:
    return _COMMAND.sub(lambda _: json.dumps(command), TEMPLATE.read_text(encoding="utf-8"))

"""Which lines of a Claude Code transcript can bear on the conversation."""

import re
from typing import Any

from compass.base.jsonl import JsonLines, object_of

RECORD_TYPES = ("user", "assistant", "attachment", "queue-operation")
ATTACHMENT_TYPES = ("queued_command", "instructions")

_BULKY_BYTES = 2048
# The type of a line or of its attachment, where that comes before any other nested value.
_LEADING_TYPE = re.compile(rb'\{(?:[^{\[]*?, ?)?(?:"attachment": ?\{)?"type": ?"([\w-]+)"')
_WANTED_TYPES = frozenset(name.encode() for name in RECORD_TYPES + ATTACHMENT_TYPES)
_LINE_OPENING = '{"parentUuid":'


class ClaudeLines(JsonLines):
    def _is_wanted(self, fields: dict[str, Any]) -> bool:
        return fields.get("type") in RECORD_TYPES

    def _is_ballast(self, line: bytes) -> bool:
        """Most of a transcript's bytes are bookkeeping, which its first few give away."""
        if len(line) < _BULKY_BYTES:
            return False
        leading = _LEADING_TYPE.match(line, 0, _BULKY_BYTES)
        return leading is not None and leading[1] not in _WANTED_TYPES

    def _lacks_content(self, fields: dict[str, Any]) -> bool:
        if fields.get("type") not in ("user", "assistant"):
            return False
        message = fields.get("message")
        return not (isinstance(message, dict) and isinstance(message.get("content"), str | list))

    def _line_after_crash(self, text: str) -> dict[str, Any] | None:
        start = text.rfind(_LINE_OPENING)
        return object_of(text[start:]) if start > 0 else None

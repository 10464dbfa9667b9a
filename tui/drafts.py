"""What the user has typed and not sent. It outlasts the dashboard."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from compass.context import Context
from compass.tui.reading import REPORTED_ERRORS


@dataclass(frozen=True, slots=True)
class Draft:
    """Which text it is. It is kept with its session's state, and expires with that."""

    session: str
    about: str = "note"


class Drafts:
    def __init__(self, context: Callable[[], Context]) -> None:
        self._context = context
        self._texts: dict[Draft, str] = {}  # they stay here even if the storage fails

    def __getitem__(self, draft: Draft) -> str:
        if draft not in self._texts:
            with suppress(*REPORTED_ERRORS):
                state = self._context().storage.session(draft.session)
                self._texts[draft] = state.get(f"draft:{draft.about}", "")
        return self._texts.get(draft, "")

    def __setitem__(self, draft: Draft, text: str) -> None:
        self._texts[draft] = text = text if text.strip() else ""
        with suppress(*REPORTED_ERRORS):
            state = self._context().storage.session(draft.session)
            if text:
                state.set(f"draft:{draft.about}", text)
            else:
                state.delete(f"draft:{draft.about}")

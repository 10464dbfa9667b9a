"""The list of guards."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from compass.base.text import one_line
from compass.guards.status import GuardStatus
from compass.tui.widgets.text import fitted, literal

LEVEL_STYLES = {"warn": "$text-muted", "ask": "$text-warning", "block": "$text-error"}
_STATE_STYLES = {
    "failing": "$text-error",
    "needs": "$text-warning",
    "passing": "$text-success",
    "satisfied": "$text-success",
}
_MAX_ID_WIDTH = 20


class GuardList(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
    ]

    @property
    def selected_id(self) -> str | None:
        return self.highlighted_option.id if self.highlighted_option else None

    def show(self, statuses: Sequence[GuardStatus]) -> None:
        """The selection stays with its guard."""
        ids = [status.guard.id for status in statuses]
        width = min(max(map(len, ids), default=0), _MAX_ID_WIDTH)
        rows = [_row(status, width) for status in statuses]
        if ids == [option.id for option in self.options]:
            for guard_id, row in zip(ids, rows, strict=True):
                self.replace_option_prompt(guard_id, row)
            return
        selected = self.selected_id
        self.set_options(map(Option, rows, ids))
        self.highlighted = ids.index(selected) if selected in ids else 0 if ids else None


def _row(status: GuardStatus, id_width: int) -> Content:
    name, level = fitted(status.guard.id, id_width), status.setting.level
    state_style = _STATE_STYLES.get(status.state.partition(":")[0], "$text-muted")
    return Content.assemble(
        name,
        " " * (id_width + 2 - name.cell_length),
        literal(f"{level:7}", LEVEL_STYLES[level]),
        literal(one_line(status.state), state_style),
    )

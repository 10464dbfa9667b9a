"""The dashboard's screens. Each is imported when it is first opened, to keep start-up quick."""

import importlib
from dataclasses import dataclass

from textual.screen import Screen


@dataclass(frozen=True, slots=True)
class Tab:
    name: str

    @property
    def title(self) -> str:
        return self.name.capitalize()

    @property
    def module(self) -> str:
        return f"compass.tui.{self.name}.screen"

    def open(self) -> Screen[None]:
        module = importlib.import_module(self.module)
        screen: Screen[None] = getattr(module, f"{self.title}Screen")()
        return screen


TABS = (Tab("inbox"), Tab("turns"), Tab("history"), Tab("tuning"), Tab("guards"), Tab("rules"))

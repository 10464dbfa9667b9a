"""The screens, remapping their keys, and finding which key does what."""

import importlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from textual.app import App
from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import Keys, key_to_character
from textual.screen import Screen

TABS = ("inbox", "turns", "history", "rules", "tuning")
NO_KEY = "none_for_"  # starts a key that no keyboard has, so that a click can still press it
# A key that answers a hold, or that leads out of trouble, is never taken for another action.
_FIXED = {"proceed", "clarify", "cancel", "quit", "help", "commands"}
_NAMED_KEYS = {key.value for key in Keys}
_MODIFIERS = re.compile(r"^((ctrl|alt|shift|super)\+)+")


def open_tab(name: str) -> Screen[None]:
    """Its module is loaded only now, so that the dashboard starts sooner."""
    module = importlib.import_module(f"compass.tui.{name}.screen")
    screen: Screen[None] = getattr(module, f"{name.capitalize()}Screen")()
    screen.id = f"{name}-screen"
    return screen


def bind(id: str, keys: str, action: str, help: str, label: str = "") -> Binding:
    """A binding that users can remap by its id. With a label, it shows in the key bar."""
    return Binding(keys, action, label or help, show=bool(label), tooltip=help, id=id)


def at_once(binding: Binding) -> Binding:
    """Such keys are taken strictly in order: one opens its box before the next arrives."""
    return replace(binding, priority=True)


class KeyMap:
    """The keys in force: each binding's own, unless `dashboard.keys` gives it another."""

    def __init__(self, app: App[Any], wanted: Mapping[str, str]) -> None:
        self._app = app
        self.remapped: dict[str, str] = {}
        self.problems: list[str] = []  # each is about an entry that was left out
        if wanted:
            self._accept(wanted)

    def bindings_of(self, node: DOMNode) -> list[Binding]:
        """The node's bindings, whether or not they work just now."""
        return [
            binding.with_key(self.remapped[name]) if name in self.remapped else binding
            for name, binding in _declared(type(node)).items()
        ]

    def binding(self, id: str, node: DOMNode) -> Binding:
        return next(binding for binding in self.bindings_of(node) if binding.id == id)

    def display(self, id: str, node: DOMNode | None = None) -> str:
        """The main key of one of the node's actions, or else of the app's."""
        return self.display_all(self.binding(id, node or self._app)).partition(" ")[0]

    def display_all(self, binding: Binding) -> str:
        if binding.key_display:
            return binding.key_display
        keys = (Binding(key.strip(), "") for key in binding.key.split(","))
        return " ".join(map(self._app.get_key_display, keys))

    def _accept(self, wanted: Mapping[str, str]) -> None:
        scopes = binding_scopes(type(self._app))
        known = {action for scope in scopes for action in scope if action.isidentifier()}
        for action, text in wanted.items():
            keys = _spelled_keys(text)
            if action not in known:
                self._refuse(action, "no such action. The help lists them.")
            elif not all(_is_key(key) for key in keys):
                self._refuse(action, f'"{text}" is not a key, such as "y", "ctrl+y" or "f5".')
            else:
                self.remapped[action] = ",".join(keys)
        # Dropping an entry brings its default key back, which may clash with another entry.
        while clash := next(_clashes(self.remapped, scopes), None):
            action, other = clash
            self._refuse(action, f'"{wanted[action]}" is already the key for {other}.')
            del self.remapped[action]
        self.remapped |= _displaced(self.remapped, scopes)

    def _refuse(self, action: str, cause: str) -> None:
        self.problems.append(f"dashboard.keys.{action}: {cause}")


def binding_scopes(app: type[App[Any]]) -> list[dict[str, str]]:
    """For each screen or widget, the default keys of the actions that work in it, by id."""
    for tab in TABS:
        importlib.import_module(f"compass.tui.{tab}.screen")
    packages = tuple(f"compass.tui.{tab}." for tab in TABS)
    nodes = (node for node in _descendants(DOMNode) if node.__module__.startswith(packages))
    scopes = (_declared(app) | _declared(node) for node in nodes)
    return [{name: binding.key for name, binding in scope.items()} for scope in scopes]


def _declared(node: type[DOMNode]) -> dict[str, Binding]:
    """Compass's own bindings by id. Those without one can't be remapped, but can clash."""
    ours = (base for base in reversed(node.__mro__) if base.__module__.startswith("compass."))
    bindings = (b for base in ours for b in vars(base).get("BINDINGS", ()))
    return {b.id or f"“{b.action}”": b for b in bindings if isinstance(b, Binding)}


def _descendants(node: type[DOMNode]) -> Iterator[type[DOMNode]]:
    for child in node.__subclasses__():
        yield child
        yield from _descendants(child)


def _spelled_keys(text: str) -> list[str]:
    """`Ctrl+Y` and `ctrl+y` are one key, but `Y` and `y` are two."""
    keys = ["comma"] if text.strip() == "," else [key.strip() for key in text.split(",")]
    return [key if len(key) == 1 else key.lower().replace(" ", "") for key in keys]


def _is_key(key: str) -> bool:
    bare = _MODIFIERS.sub("", key)
    return bool(bare) and (bare in _NAMED_KEYS or key_to_character(bare) is not None)


def _clashes(keymap: dict[str, str], scopes: list[dict[str, str]]) -> Iterator[tuple[str, str]]:
    for scope in scopes:
        keys = {action: _comparable(keymap.get(action, key)) for action, key in scope.items()}
        firm = [name for name in keys if name in keymap or _is_fixed(name)]
        for action in sorted(keymap.keys() & keys.keys()):
            for other in firm:
                if other != action and keys[action] & keys[other]:
                    yield action, other


def _is_fixed(action: str) -> bool:
    return action in _FIXED or not action.isidentifier()


def _displaced(keymap: dict[str, str], scopes: list[dict[str, str]]) -> dict[str, str]:
    """The keys left to the actions that lose one of theirs to the user's own choice."""
    left: dict[str, str] = {}
    for scope in scopes:
        taken = _comparable(",".join(keymap[action] for action in scope.keys() & keymap.keys()))
        for action in scope.keys() - keymap.keys():
            keys = left.get(action, scope[action]).split(",")
            free = [key for key in keys if not _comparable(key) & taken]
            if free != keys:
                left[action] = ",".join(free) or NO_KEY + action
    return left


def _comparable(keys: str) -> set[str]:
    return {key_to_character(key) or key for key in map(str.strip, keys.split(",")) if key}

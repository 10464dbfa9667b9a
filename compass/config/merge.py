"""Stacking the layers, and holding back what a project may not set yet."""

from typing import Any

from compass.config import keys, loosening
from compass.config.documents import Reading
from compass.config.keys import Key, Values
from compass.config.model import Layer, SettingRequest
from compass.config.schema import Settings
from compass.config.trust import grant_for

_DEFAULTS: Values = dict(keys.leaves(Settings().model_dump(mode="json")))
_PRESETS = ("presets",)


class Stack:
    def __init__(self, grants: frozenset[str]) -> None:
        self.values: Values = {}
        self.sources: dict[str, str] = {}
        self.layers: list[Layer] = []
        self.problems: list[str] = []
        self.requests: list[SettingRequest] = []
        self.stops: dict[Key, str] = {}  # why nothing may be sent, by the key that causes it
        self._grants = grants

    def add(self, reading: Reading) -> None:
        """Add one of the user's own layers."""
        self._apply(reading, reading.values)
        self.stops = {key: why for key, why in self.stops.items() if key not in reading.values}
        if reading.values:
            self.layers.append(Layer(reading.source, keys.nested(reading.values)))

    def add_from_project(self, reading: Reading) -> None:
        """Add what is safe or accepted.

        What a guard may do untrusted depends on the guard, so the guard engine decides that. It
        gets those that aren't accepted as they stand in a layer of their own.
        """
        source = reading.source
        admitted = {
            key: allowed
            for key, value in reading.values.items()
            if (allowed := self._admit(key, value, source)) is not None
        }
        self._apply(reading, admitted)
        doubtful = self._unaccepted_guards(reading)
        sure = {key: value for key, value in admitted.items() if key not in doubtful}
        for values, trusted in ((sure, True), (doubtful, False)):
            if values:
                self.layers.append(Layer(source, keys.nested(values), True, trusted))

    def ask(self, key: Key, value: Any, source: str, consequence: str | None) -> bool:
        """Note something that needs the user's trust, and say whether it has it."""
        grant = grant_for(key, value)
        request = SettingRequest(key, value, source, consequence, grant, grant in self._grants)
        if consequence or all(known.grant != grant for known in self.requests):
            self.requests.append(request)
        return request.accepted

    def _admit(self, key: Key, value: Any, source: str) -> Any:
        """As much of a project's value as applies now, or None."""
        if key[0] == "guards":
            return value
        current = self.values.get(key, _DEFAULTS.get(key))
        rule = loosening.rule_for(key)
        safe = rule.safe_part(current, value)
        # It applies at once, but a clone must not take the model away in silence.
        if key == keys.BACKEND and safe != current and not self.ask(key, value, source, None):
            self.stops[key] = "this project's settings choose it"
        if safe == value or self.ask(key, value, source, rule.consequence):
            return value
        if rule.stops_sending:
            self.stops[key] = (
                f"this project's setting `{keys.dotted(key)}` waits for `compass trust`"
            )
        return None if safe == current else safe

    def _unaccepted_guards(self, reading: Reading) -> Values:
        values = {k: v for k, v in reading.values.items() if k[0] == "guards" or k == _PRESETS}
        waiting = {k for k, value in values.items() if not self.ask(k, value, reading.source, None)}
        # A definition stands or falls whole. Changes to another file's guard count one by one.
        redefined = {key[:2] for key in waiting if (*key[:2], "kind") in values}
        return {k: value for k, value in values.items() if k in waiting or k[:2] in redefined}

    def _apply(self, reading: Reading, values: Values) -> None:
        self.problems += reading.problems
        for key, value in values.items():
            self.values.pop(key, None)  # `nested` goes by order where a value replaces a table
            self.values[key] = value
            self.sources[keys.dotted(key)] = reading.source

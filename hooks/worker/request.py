"""A client's request. docs/architecture.md describes the protocol."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

from compass.hooks.agents.adapter import Delivery
from compass.hooks.client import PAYLOAD_LIMIT, PROTOCOL
from compass.session.hook import Caller

_LONGEST_FIRST_LINE = 1024
_KEPT_AT_EACH_END = 65536  # of a payload past the limit: enough to name the call


@dataclass(frozen=True, slots=True)
class Request:
    purpose: str  # event, status or stop
    agent: str | None  # as the registered command names it
    delivery: Delivery
    caller: Caller


def read_request(stream: BinaryIO, is_connected: Callable[[], bool]) -> Request:
    """ValueError if it is cut short, or in another protocol."""
    if stream.read(len(PROTOCOL) + 1) != PROTOCOL + b" ":
        raise ValueError("not this protocol")
    words = os.fsdecode(stream.readline(_LONGEST_FIRST_LINE)).split(maxsplit=5)
    purpose, started, parent, env_size, size, *named = words
    variables = os.fsdecode(_read(stream, int(env_size))).split("\0")
    env = dict(variable.split("=", 1) for variable in variables if "=" in variable)
    payload = _read(stream, int(size))
    if len(payload) > PAYLOAD_LIMIT:
        payload = payload[:_KEPT_AT_EACH_END] + payload[-_KEPT_AT_EACH_END:]
    agent = named[0].strip() if named else None
    delivery = Delivery(payload, env, int(size), int(parent))
    return Request(purpose, agent, delivery, Caller(float(started), is_connected))


def _read(stream: BinaryIO, size: int) -> bytes:
    content = stream.read(size)
    if len(content) != size:
        raise ValueError("the request was cut short")
    return content

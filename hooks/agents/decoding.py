"""A hook's payload as fields: whole, or as far as a cut or broken one shows them."""

import json
import re
from collections.abc import Iterable
from typing import Any

from compass.base.jsonl import value_of
from compass.base.text import decoded
from compass.hooks.agents.adapter import Delivery, MalformedPayload
from compass.hooks.client import PAYLOAD_LIMIT

_STRING = rb'"(?:[^"\\\x00-\x1f]|\\["\\/]|\\u[0-9a-c][0-9a-f]{3})*"'


def decode_payload(payload: bytes) -> dict[str, Any]:
    try:
        fields = value_of(decoded(payload))
    except (ValueError, RecursionError) as error:
        raise MalformedPayload(f"the hook's payload is not valid JSON ({error})") from error
    if not isinstance(fields, dict):
        raise MalformedPayload("the hook's payload is not a JSON object")
    return fields


def salvage_fields(payload: bytes, names: Iterable[str]) -> dict[str, str]:
    """The first plain string under each of these names, at any depth."""
    pattern = rb'"(%b)"\s*:\s*(%b)' % ("|".join(names).encode(), _STRING)
    fields: dict[str, str] = {}
    for name, quoted in re.findall(pattern, payload):
        fields.setdefault(name.decode(), json.loads(quoted.decode(errors="replace")))
    return fields


def size_complaint(delivery: Delivery) -> str:
    """Empty unless the client had to cut the payload."""
    if delivery.is_whole:
        return ""
    size, limit = delivery.size >> 20, PAYLOAD_LIMIT >> 20
    return f"The call is {size} MiB, and Compass reads at most {limit} MiB."

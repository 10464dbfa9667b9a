"""Requests to the Messages API. Only this module imports its SDK, which is slow."""

from typing import ClassVar

import anthropic
import httpx2
from anthropic.types import Message, OutputConfigParam

from compass.evaluators.rubric import RUBRIC, SAMPLE_SCHEMA
from compass.evaluators.sampling import RETRIES, Completion, Meter
from compass.evaluators.sdk_client import ModelRequest, SdkClient

_USER_ID_CHARS = 256  # the API's limit
_VERSION_WITH_TEMPERATURE = "2023-06-01"  # later versions refuse it for every model


class MessagesClient(SdkClient[Message]):
    api_name = "Messages API"
    status_error = anthropic.APIStatusError
    connection_error = anthropic.APIConnectionError
    optional: ClassVar = {
        "temperature": ("temperature",),
        "cache": ("cache_control", "caching"),
        "effort": ("effort", "output_config"),
        "format": ("format", "json_schema", "structured output", "output_config"),
    }

    def _connect(self, http: httpx2.Client) -> None:
        self._headers = self._own_headers("ANTHROPIC_CUSTOM_HEADERS", anthropic.omit)
        self._sdk = anthropic.Anthropic(
            api_key="unused",  # or the SDK looks for one of its own
            base_url=self._endpoint.url,
            max_retries=RETRIES,
            open_telemetry=False,
            http_client=http,
        )

    def _send(self, request: ModelRequest, parts: list[str], seconds: float) -> Message:
        output: OutputConfigParam = {}
        if "effort" in parts:
            output["effort"] = "low"
        if "format" in parts:
            output["format"] = {"type": "json_schema", "schema": SAMPLE_SCHEMA}
        headers, extras = self._headers, {}
        if "temperature" in parts:
            headers = headers | {"anthropic-version": _VERSION_WITH_TEMPERATURE}
            extras["temperature"] = request.options.temperature
        prompt, user = request.prompt, request.session_id[:_USER_ID_CHARS]
        content = prompt.blocks() if "cache" in parts else prompt.text
        return self._sdk.messages.create(
            model=request.model,
            max_tokens=request.options.max_output_tokens,
            system=RUBRIC,
            messages=[{"role": "user", "content": content}],
            output_config=output or anthropic.omit,
            metadata={"user_id": user} if user else anthropic.omit,
            extra_headers=headers,
            extra_body=extras,
            timeout=seconds,
        )

    def _read(self, reply: Message, meter: Meter) -> Completion:
        text = "".join(block.text for block in reply.content if block.type == "text")
        if reply.usage:
            meter.add_usage(dict(reply.usage))
        return Completion(text, reply.stop_reason)

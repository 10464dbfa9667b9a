"""Requests to the Messages API. Only this module imports its SDK, which is slow."""

from typing import Any, ClassVar

import anthropic
import httpx2

from compass.evaluators.rubric import RUBRIC, SAMPLE_SCHEMA
from compass.evaluators.sampling import Completion, Meter
from compass.evaluators.sdk_client import ModelRequest, SdkClient

_USER_ID_CHARS = 256  # the API's limit
_VERSION_WITH_TEMPERATURE = "2023-06-01"  # later versions refuse it for every model


class MessagesClient(SdkClient):
    api_name = "Messages API"
    sdk_error = anthropic.APIError
    optional: ClassVar = {
        "temperature": ("temperature",),
        "effort": ("effort", "output_config"),
        "format": ("format", "json_schema", "structured output", "output_config"),
    }

    def _connect(self, http: httpx2.Client) -> None:
        self._headers = self._own_headers("ANTHROPIC_CUSTOM_HEADERS", anthropic.omit)
        self._sdk = anthropic.Anthropic(
            api_key="unused",  # or the SDK looks for one of its own
            base_url=self._endpoint.url,
            max_retries=0,
            open_telemetry=False,
            http_client=http,
        )

    def _send(self, request: ModelRequest, parts: list[str], seconds: float) -> httpx2.Response:
        headers = self._headers
        body: dict[str, Any] = {
            "model": request.model,
            "max_tokens": request.options.max_output_tokens,
            "system": RUBRIC,
            "messages": [{"role": "user", "content": request.prompt}],
        }
        output = {"effort": "low", "format": {"type": "json_schema", "schema": SAMPLE_SCHEMA}}
        if output_config := {name: value for name, value in output.items() if name in parts}:
            body["output_config"] = output_config
        if request.session_id:
            body["metadata"] = {"user_id": request.session_id[:_USER_ID_CHARS]}
        if "temperature" in parts:
            body["temperature"] = request.options.temperature
            headers = headers | {"anthropic-version": _VERSION_WITH_TEMPERATURE}
        # `messages.create` would spend milliseconds on converting a body that is already plain.
        return self._sdk.post(
            "/v1/messages",
            cast_to=httpx2.Response,
            body=body,
            options={"headers": headers, "timeout": seconds},
        )

    def _read(self, reply: Any, meter: Meter) -> Completion:
        text = "".join(block["text"] for block in reply["content"] if block["type"] == "text")
        meter.add_usage(reply)
        return Completion(text, reply.get("stop_reason"))

"""Requests to a Chat Completions API. Only this module imports its SDK, an optional extra."""

from typing import Any, ClassVar

import httpx2
import openai

from compass.evaluators.openai.endpoint import OWN_KEY
from compass.evaluators.rubric import RUBRIC, SAMPLE_SCHEMA
from compass.evaluators.sampling import Completion, Meter
from compass.evaluators.sdk_client import ModelRequest, SdkClient

_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}
_FORMAT = {
    "type": "json_schema",
    "json_schema": {"name": "sample", "strict": True, "schema": SAMPLE_SCHEMA},
}


class ChatClient(SdkClient):
    api_name = "Chat Completions"
    sdk_error = openai.APIError
    optional: ClassVar = {
        "temperature": ("temperature",),
        "max_tokens": ("max_completion_tokens",),
        "effort": ("reasoning", "thinking"),
        "format": ("response_format", "json_schema", "structured output", "grammar"),
    }

    def _connect(self, http: httpx2.Client) -> None:
        left_out = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project"], openai.omit)
        self._headers = left_out | self._own_headers("OPENAI_CUSTOM_HEADERS", openai.omit)
        self._sdk = openai.OpenAI(
            api_key="unused",  # or the SDK looks for one of its own
            base_url=self._endpoint.url,
            max_retries=0,
            http_client=http,
        )

    def _send(self, request: ModelRequest, parts: list[str], seconds: float) -> httpx2.Response:
        # Most servers know only the first name, and OpenAI's reasoning models only the second.
        limit = "max_tokens" if "max_tokens" in parts else "max_completion_tokens"
        body: dict[str, Any] = {
            "model": request.model,
            "messages": [
                {"role": "system", "content": RUBRIC},
                {"role": "user", "content": request.prompt},
            ],
            limit: request.options.max_output_tokens,
        }
        if "effort" in parts:
            body["reasoning_effort"] = "low"
        if "format" in parts:
            body["response_format"] = _FORMAT
        if "temperature" in parts:
            body["temperature"] = request.options.temperature
        return self._sdk.post(
            "/chat/completions",
            cast_to=httpx2.Response,
            body=body,
            options={"headers": self._headers, "timeout": seconds},
        )

    def _read(self, reply: Any, meter: Meter) -> Completion:
        choice, usage = reply["choices"][0], reply.get("usage") or {}
        meter.add_tokens(usage.get("prompt_tokens"), usage.get("completion_tokens"))
        message = choice["message"]
        if message.get("refusal"):
            return Completion("", "refusal")
        text = message.get("content") or ""
        # Open models may think aloud first, and a draft in there is not the answer.
        if text.lstrip().startswith("<think>"):
            text = text.partition("</think>")[2]
        return Completion(text, _STOP_REASONS.get(choice.get("finish_reason")))

    def _login_fix(self) -> str:
        if self._endpoint.variables:
            return super()._login_fix()
        return f"No key was sent. Set {OWN_KEY} to this endpoint's."

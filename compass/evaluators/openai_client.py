"""Requests to a Chat Completions API. Only this module imports its SDK, an optional extra."""

from dataclasses import replace
from typing import Any, ClassVar

import httpx2
import openai
from openai import omit
from openai.types.chat import ChatCompletion
from openai.types.shared_params import ResponseFormatJSONSchema

from compass.evaluators import failures
from compass.evaluators.account import OWN_KEY
from compass.evaluators.rubric import RUBRIC, SAMPLE_SCHEMA
from compass.evaluators.sampling import RETRIES, Completion, Meter
from compass.evaluators.sdk_client import ModelRequest, SdkClient

_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}
_FORMAT: ResponseFormatJSONSchema = {
    "type": "json_schema",
    "json_schema": {"name": "sample", "strict": True, "schema": SAMPLE_SCHEMA},
}
_SMALLEST_WINDOW = 2048  # tokens; a usual one is a multiple of this
_WINDOW_SLACK = 8
_MOST_BYTES_A_TOKEN = 5
_PADDING = "\n" + ". " * 4 * _WINDOW_SLACK


class ChatClient(SdkClient[ChatCompletion]):
    api_name = "Chat Completions"
    status_error = openai.APIStatusError
    connection_error = openai.APIConnectionError
    optional: ClassVar = {
        "temperature": ("temperature",),
        "max_tokens": ("max_completion_tokens",),
        "effort": ("reasoning", "thinking"),
        "format": ("response_format", "json_schema", "structured output", "grammar"),
    }

    def ask(self, request: ModelRequest, meter: Meter) -> Completion:
        """Ollama cuts a prompt that doesn't fit from the front, and only its count shows it."""
        reply = super().ask(request, meter)
        counted = meter.input_tokens
        if not _may_be_cut(counted, RUBRIC + request.prompt.text):
            return reply
        # A longer prompt gets a higher count, unless the window is full.
        longer = replace(request.prompt, rest=request.prompt.rest + _PADDING)
        meter.allow(request.options.sample_timeout_seconds)
        super().ask(replace(request, prompt=longer), meter)
        if meter.input_tokens - counted > counted + _WINDOW_SLACK:
            return reply
        raise failures.setup(
            f"The server cut the prompt to {counted:,} tokens. Give the model a context of 16,384 "
            "(for Ollama, OLLAMA_CONTEXT_LENGTH), or lower earlier_chars_max."
        )

    def _connect(self, http: httpx2.Client) -> None:
        left_out = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project"], omit)
        self._headers = left_out | self._own_headers("OPENAI_CUSTOM_HEADERS", omit)
        self._sdk = openai.OpenAI(
            api_key="unused",  # or the SDK looks for one of its own
            base_url=self._endpoint.url,
            max_retries=RETRIES,
            http_client=http,
        )

    def _send(self, request: ModelRequest, parts: list[str], seconds: float) -> ChatCompletion:
        limit = request.options.max_output_tokens
        return self._sdk.chat.completions.create(
            model=request.model,
            messages=[
                {"role": "system", "content": RUBRIC},
                {"role": "user", "content": request.prompt.text},
            ],
            # Most servers know only the first name, and OpenAI's reasoning models only the second.
            max_tokens=limit if "max_tokens" in parts else omit,
            max_completion_tokens=omit if "max_tokens" in parts else limit,
            reasoning_effort="low" if "effort" in parts else omit,
            response_format=_FORMAT if "format" in parts else omit,
            temperature=request.options.temperature if "temperature" in parts else omit,
            extra_headers=self._headers,
            timeout=seconds,
        )

    def _read(self, reply: ChatCompletion, meter: Meter) -> Completion:
        if usage := reply.usage:
            meter.add_tokens(usage.prompt_tokens, usage.completion_tokens)
            meter.add_cached(getattr(usage.prompt_tokens_details, "cached_tokens", 0), 0)
            meter.add_cost(getattr(usage, "cost", None))  # OpenRouter's
        choice = reply.choices[0]
        if choice.message.refusal:
            return Completion("", "refusal")
        return Completion(_text_of(choice.message.content), _STOP_REASONS.get(choice.finish_reason))

    def _login_fix(self) -> str:
        if self._endpoint.variables:
            return super()._login_fix()
        return f"No key was sent. Set {OWN_KEY} to this endpoint's."


def _text_of(content: str | list[dict[str, Any]] | None) -> str:
    """Some services give a list of parts, with the model's thinking among them."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part["type"] == "text")
    return content or ""


def _may_be_cut(tokens: int, sent: str) -> bool:
    if tokens < _SMALLEST_WINDOW - _WINDOW_SLACK:
        return False
    fills_a_window = (tokens + _WINDOW_SLACK) % _SMALLEST_WINDOW <= 2 * _WINDOW_SLACK
    return fills_a_window or len(sent.encode(errors="replace")) > tokens * _MOST_BYTES_A_TOKEN

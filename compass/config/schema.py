"""Every setting, with its type, default and description."""

import json
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.json_schema import GenerateJsonSchema, SkipJsonSchema

Strictness = Literal["warn", "ask", "block"]
Backend = Literal["auto", "anthropic", "claude", "codex", "copilot", "openai", "local"]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, le=1_000_000_000)]
Seconds = Annotated[float, Field(ge=0, le=1_000_000_000)]
Dollars = Annotated[float, Field(ge=0, le=1_000_000)]

ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def _compilable(pattern: str) -> str:
    from compass.base.patterns import Regex  # most users have no pattern, and skip the import

    Regex.typed(pattern)
    return pattern


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def setting(default: Any, description: str) -> Any:
    return Field(default=default, description=description)


class Cooldown(Section):
    seconds: Seconds = setting(
        120, "How long, within a turn, a written file and its namesakes don't wait for the model."
    )


class Transcript(Section):
    prior_turn_chars_max: Count = setting(
        1000, "Characters sent of the agent's message before yours. 0 sends none of its words."
    )
    transcript_max_age_seconds: Seconds | None = setting(
        None, "When set, an agent message older than this is left out."
    )


class ReplyToQuestion(Section):
    enabled: bool = setting(
        True, "Don't wait for the model when your message just picks one of the agent's options."
    )


class SkipPatterns(Section):
    reply_to_question: ReplyToQuestion = ReplyToQuestion()


class Sanitization(Section):
    strip_sequences: tuple[str, ...] = setting(
        ("<|", "[INST]", "[/INST]", "<<SYS>>", "<</SYS>>"),
        "Text replaced by [STRIPPED] in what is sent, besides the prompt's own tags.",
    )


class DataEgress(Section):
    include_file_contents: bool = setting(False, "Send the change itself to the model.")


class Intervention(Section):
    recheck_limit: Count = setting(1, "How many clarifications of one write are judged again.")
    wait_seconds: Seconds = setting(540, "How long a held write waits for an open dashboard.")
    wait_unattended: bool = setting(
        False, "Let unattended runs, such as `claude -p`, wait for an open dashboard too."
    )
    notify_command: str | None = setting(
        None, "A shell command to run when a write is held. It gets the hold as JSON on stdin."
    )


class Review(Section):
    behind: bool = setting(True, "Have the model read, behind the agent, writes that don't wait.")
    max_checks_per_turn: Count = setting(40, "Writes per turn that are checked behind the agent.")
    tell_below: Share = setting(
        0.80, "With the dashboard closed, a turn with a lower score ends with a line about it."
    )


class Undo(Section):
    enabled: bool = setting(True, "Save files before they change, so that a turn can be undone.")
    max_mb: Count = setting(1024, "The size of all snapshots. The oldest go first.")
    max_file_mb: Count = setting(50, "A larger file is not saved.")
    keep_days: Count = setting(14, "Older snapshots are deleted.")


class CircuitBreaker(Section):
    enabled: bool = setting(True, "Stop calling a model that keeps failing, and judge locally.")
    consecutive_failures_to_open: Annotated[int, Field(ge=1)] = setting(
        3, "Failed checks in a row that open the circuit."
    )
    open_duration_seconds: Seconds = setting(300, "How long until the model is tried again.")


class EvaluatorSettings(Section):
    backend: Annotated[Backend, ANY_CASE] = setting(
        "auto", "Who judges. `auto` takes the key or login of Claude Code or Codex, or `local`."
    )
    model: Annotated[str, Field(min_length=1)] = setting(
        "claude-haiku-5-5",
        "The model that judges. Left at this, Codex and Copilot use a small one.",
    )
    n: Annotated[int, Field(ge=1, le=25)] = setting(
        5, "Samples for a write that the first one doubts."
    )
    min_valid_samples: Annotated[int, Field(ge=1)] = setting(
        3, "With fewer usable samples than this, or than `n`, the check has failed."
    )
    sample_timeout_seconds: Annotated[float, Field(gt=0, le=120)] = setting(
        8, "A sample that takes longer is dropped."
    )
    max_output_tokens: Annotated[int, Field(ge=1)] = setting(
        1024, "The limit on one sample, thinking included."
    )
    temperature: Share | None = setting(
        None, "Sent only when set, and dropped with a warning if the model refuses it."
    )
    base_url: str | None = setting(None, "The endpoint of the `openai` evaluator.")
    input_price: Dollars = setting(0.10, "Dollars for a million tokens sent to the model.")
    output_price: Dollars = setting(0.50, "Dollars for a million tokens that the model writes.")

    def cost(self, tokens: int, output_tokens: int) -> float:
        """In dollars. `tokens` includes the output."""
        return (
            (tokens - output_tokens) * self.input_price + output_tokens * self.output_price
        ) / 1e6


class HistorySettings(Section):
    retention_days: Count = setting(90, "Older checks are deleted. 0 keeps them all.")


class Onlooker(Section):
    events: bool = setting(True, "Write `compass.check.*` events to Onlooker's shared log.")
    governor_ledger: bool = setting(False, "Charge model checks to governor's session budget.")


class Dashboard(Section):
    theme: str = setting("compass-dark", "The dashboard's theme.")
    bell: bool = setting(True, "Ring the terminal's bell when a write is held.")
    desktop_notifications: bool = setting(False, "Also show a desktop notification.")
    keys: dict[str, str] = setting({}, "Your own keys, by the name of their action.")


class Log(Section):
    archive_days: Count = setting(30, "Age at which the guards' event log is archived.")
    sample: Annotated[int, Field(ge=1)] = setting(
        1, "Once you set it, guards log one call in this many, besides decisions and edits."
    )


class Settings(Section):
    enabled: bool = setting(True, "`false` pauses Compass.")
    strictness: Annotated[Strictness, ANY_CASE] = setting(
        "ask", "What a hold does: `warn` only tells, `ask` opens a dialog, `block` denies."
    )
    confidence_threshold: Share = setting(
        0.65, "Hold when the mean score is below this. Lower it for fewer holds."
    )
    stddev_threshold: Share = setting(
        0.20, "Hold when the scores' spread is above this. Raise it for fewer holds."
    )
    flag_threshold: Share = setting(
        0.90, "Flag a write that goes ahead with a lower score. Lower it for fewer flags."
    )
    max_checks_per_turn: Count = setting(
        1, "Routine writes per turn that wait for a model. The rest are checked behind the agent."
    )
    min_context_chars: Count = setting(
        0, "In a shorter conversation, routine writes are judged locally."
    )
    context_chars_max: Count = setting(
        2500, "Characters sent of your latest message. 0 sends none of your words."
    )
    earlier_chars_max: Count = setting(
        5000, "Characters sent of your earlier messages. A lower value also limits house rules."
    )
    error_policy: Annotated[Literal["closed", "open"], ANY_CASE] = setting(
        "closed", "When a check fails, `closed` holds the write and `open` lets it through."
    )
    skip_globs: tuple[str, ...] = setting(
        ("**/*.lock", "**/*.sum", "**/node_modules/**", "**/.git/**", "**/dist/**", "**/build/**"),
        "A write passes if all its targets match these, relative to the project.",
    )
    bash_write_patterns: tuple[Annotated[str, AfterValidator(_compilable)], ...] = setting(
        (), "Regular expressions for further shell commands to treat as writes."
    )
    extra_tools: tuple[str, ...] = setting(
        (), "Names or globs of further tools to gate, such as `mcp__db__*`."
    )
    storage_path: str | None = setting(
        None, "The folder for history and held writes. Unset, it is `$ONLOOKER_DIR/compass`."
    )
    cooldown: Cooldown = Cooldown()
    transcript: Transcript = Transcript()
    skip_patterns: SkipPatterns = SkipPatterns()
    sanitization: Sanitization = Sanitization()
    data_egress: DataEgress = DataEgress()
    intervention: Intervention = Intervention()
    review: Review = Review()
    undo: Undo = Undo()
    circuit_breaker: CircuitBreaker = CircuitBreaker()
    evaluator: EvaluatorSettings = EvaluatorSettings()
    history: HistorySettings = HistorySettings()
    onlooker: Onlooker = Onlooker()
    dashboard: Dashboard = Dashboard()
    presets: tuple[str, ...] = setting((), "Ready-made sets of guards to turn on.")
    # Validated one by one, so that a bad guard disables only itself.
    guards: dict[str, Any] = setting({}, "Your own guards, and changes to a preset's, by id.")
    log: Log = Log()
    # No setting, but it must go wherever they go: why these may not be all that the user chose.
    sending_stopped: SkipJsonSchema[str] = Field(default="", exclude=True)


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> str:
    """For editors."""
    schema = Settings.model_json_schema(schema_generator=_WithoutTitles)
    schema["properties"]["$schema"] = {"type": "string"}
    header = {"$schema": GenerateJsonSchema.schema_dialect, "title": "Compass settings"}
    return json.dumps(header | schema | header, indent=2) + "\n"

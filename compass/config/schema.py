"""Every setting, with its type and default."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Strictness = Literal["warn", "ask", "block"]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0)]
Seconds = Annotated[float, Field(ge=0)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Cooldown(Section):
    seconds: Seconds = 120


class Transcript(Section):
    prior_turn_chars_max: Count = 800
    transcript_max_age_seconds: Seconds | None = None


class ReplyToQuestion(Section):
    enabled: bool = True


class SkipPatterns(Section):
    reply_to_question: ReplyToQuestion = ReplyToQuestion()


class Sanitization(Section):
    strip_sequences: tuple[str, ...] = ("<|", "[INST]", "[/INST]", "<<SYS>>", "<</SYS>>")


class DataEgress(Section):
    include_file_contents: bool = False


class Intervention(Section):
    recheck_limit: Count = 1
    wait_seconds: Seconds = 540
    wait_unattended: bool = False


class CircuitBreaker(Section):
    enabled: bool = True
    consecutive_failures_to_open: Annotated[int, Field(ge=1)] = 3
    open_duration_seconds: Seconds = 300


class Evaluator(Section):
    backend: Literal["auto", "anthropic", "claude", "local"] = "auto"
    model: str = "claude-haiku-5-5"
    n: Annotated[int, Field(ge=1, le=25)] = 5
    min_valid_samples: Annotated[int, Field(ge=1)] = 3
    sample_timeout_seconds: Annotated[float, Field(gt=0, le=120)] = 8
    max_output_tokens: Annotated[int, Field(ge=1)] = 1024
    temperature: Share | None = None


class History(Section):
    retention_days: Count = 90


class Onlooker(Section):
    events: bool = True
    governor_ledger: bool = False


class Dashboard(Section):
    theme: str = "compass-dark"
    bell: bool = True
    desktop_notifications: bool = False
    keys: dict[str, str] = {}


class Log(Section):
    archive_days: Count = 30
    sample: Annotated[int, Field(ge=1)] = 1


class Settings(Section):
    enabled: bool = True
    strictness: Strictness = "ask"
    confidence_threshold: Share = 0.65
    stddev_threshold: Share = 0.20
    max_checks_per_turn: Count = 3
    min_context_chars: Count = 80
    context_chars_max: Count = 1200
    earlier_chars_max: Count = 1000
    error_policy: Literal["closed", "open"] = "closed"
    skip_globs: tuple[str, ...] = (
        "**/*.lock",
        "**/*.sum",
        "**/node_modules/**",
        "**/.git/**",
        "**/dist/**",
        "**/build/**",
    )
    bash_write_patterns: tuple[str, ...] = ()
    extra_tools: tuple[str, ...] = ()
    storage_path: str | None = None
    cooldown: Cooldown = Cooldown()
    transcript: Transcript = Transcript()
    skip_patterns: SkipPatterns = SkipPatterns()
    sanitization: Sanitization = Sanitization()
    data_egress: DataEgress = DataEgress()
    intervention: Intervention = Intervention()
    circuit_breaker: CircuitBreaker = CircuitBreaker()
    evaluator: Evaluator = Evaluator()
    history: History = History()
    onlooker: Onlooker = Onlooker()
    dashboard: Dashboard = Dashboard()
    presets: tuple[str, ...] = ()
    guards: dict[str, Any] = {}  # validated one by one, so that a bad guard disables only itself
    log: Log = Log()

"""The `codex` evaluator: the user's Codex login or provider, through `codex app-server`."""

import json
import re
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from compass.base.files import write_atomically
from compass.base.stamps import file_stamp
from compass.base.text import decoded
from compass.config.environment import user_path
from compass.evaluators import failures
from compass.evaluators.failures import SampleFailed
from compass.evaluators.pool import ProgramEvaluator
from compass.evaluators.process import (
    Launch,
    Message,
    RpcProcess,
    judges_env,
    login_in,
    require_program,
)
from compass.evaluators.prompt import Prompt
from compass.evaluators.rubric import RUBRIC, SAMPLE_SCHEMA
from compass.evaluators.sampling import Completion, Meter

_SMALL_MODEL = "luna"  # the catalogue has no prices, so the name must tell
_LOGIN_FIX = "Run `codex login`, or check its provider's key."
_MENTION = re.compile(r"\$(?=[\w:-])")  # `$name` attaches that skill's text
_STATUS = re.compile(r"\bstatus:? (\d{3})\b")
_STATUSES = {"unauthorized": 401, "badRequest": 400, "serverOverloaded": 503}
_ALLOWED_ITEMS = ("userMessage", "reasoning", "agentMessage")

_FEATURES_OFF = (
    "hooks",
    "shell_tool",
    "shell_snapshot",
    "apps",
    "plugins",
    "multi_agent",
    "goals",
    "image_generation",
    "view_image",
    "sleep_tool",
    "memories",
    "incremental_tools",
    "incremental_tools_legacy",
)
_BARE_CONFIG = {f"features.{name}": False for name in _FEATURES_OFF} | {
    "include_environment_context": False,
    "include_permissions_instructions": False,
    "include_collaboration_mode_instructions": False,
    "skills.include_instructions": False,
    "agents.enabled": False,
    "tools.experimental_request_user_input.enabled": False,
    "web_search": "disabled",
    "project_doc_max_bytes": 0,
    "developer_instructions": "",
    "notify": [],
    "model_verbosity": "low",
    "model_reasoning_effort": "low",
    "model_reasoning_summary": "none",
}
# A model's entry in the catalogue brings tools that no feature switches off.
_NO_TOOLS: Message = {
    "tool_mode": None,
    "apply_patch_tool_type": None,
    "multi_agent_version": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}
# Unicode's, which Codex trims. Python also counts four control characters.
_WHITE_SPACE = "".join(filter(str.isspace, map(chr, [*range(0x1C), *range(0x20, 0x3001)])))
_EPOCH = "1970-01-01T00:00:00Z"
_PARENT = {"timestamp": _EPOCH, "originator": "compass", "cli_version": "0"}
_PARENTS_TURN: Message = {
    "turn_id": "0",
    "approval_policy": "never",
    "sandbox_policy": {"type": "read-only"},
    "summary": "none",
}


def codex_evaluator(model: str, env: Mapping[str, str]) -> ProgramEvaluator:
    """With no `model`, Codex's small one. Raises `SampleFailed` where there is no `codex`."""
    program = require_program("codex", env)
    # A process learns only as it starts which MCP servers to switch off, and who is logged in.
    stamps = {(name, file_stamp(_home(env) / name)) for name in ("config.toml", "auth.json")}
    launch = Launch(_Codex, (program, "app-server"), model, login_in(env) | stamps, judges_env(env))
    return ProgramEvaluator(
        launch,
        model or "Codex's small model, Luna,",
        "through `codex app-server`",
        "your Codex plan or provider",
        mention=_MENTION,
    )


def _home(env: Mapping[str, str]) -> Path:
    return user_path(env.get("CODEX_HOME") or "~/.codex", env)


def _rules_in(home: Path) -> str:
    """Exactly as Codex reads them, with any byte-order mark and carriage returns."""
    for name in ("AGENTS.override.md", "AGENTS.md"):
        with suppress(OSError):
            if text := (home / name).read_bytes().decode(errors="replace").strip(_WHITE_SPACE):
                return text
    return ""


class _Codex(RpcProcess):
    name, title, opening_method = "codex", "Codex", "thread/fork"

    def _greet(self) -> None:
        client = {"name": "compass", "version": version("compass-gate")}
        hello = {"clientInfo": client, "capabilities": {"experimentalApi": True}}
        self._request("initialize", hello).result()
        self._send({"method": "initialized"})
        account = self._request("account/read", {}).result()
        self._lacks_login = account.get("requiresOpenaiAuth") and not account.get("account")
        config = self._request("config/read", {}).result()["config"]
        self._usual_provider = config.get("model_provider") or "openai"
        servers = {name: {"enabled": False} for name in config.get("mcp_servers") or ()}
        entry = self._catalogue_entry()
        catalogue = self._folder / "models.json"
        catalogue.write_text(json.dumps({"models": [entry | _NO_TOOLS]}))
        self._model = entry["slug"]
        self._config = _BARE_CONFIG | {"mcp_servers": servers, "model_catalog_json": str(catalogue)}

    def _catalogue_entry(self) -> Message:
        """A model that Codex doesn't know gets the small one's entry, under its own name."""
        listing, complaint = self._spawn(self.launch.argv[0], "debug", "models").communicate()
        if not listing.strip():
            raise self._too_old(decoded(complaint))
        entries: dict[str, Message] = {each["slug"]: each for each in json.loads(listing)["models"]}
        asked = self.launch.model
        small = next((entry for name, entry in entries.items() if _SMALL_MODEL in name), None)
        if asked:
            return entries.get(asked) or (small or list(entries.values())[-1]) | {"slug": asked}
        if small is None:
            raise failures.setup(
                "Codex offers no small model. Set evaluator.model to the one that should judge."
            )
        return small

    def _opening(self, prompt: Prompt, provider: str) -> Message:
        provider = provider or self._usual_provider
        if self._lacks_login and provider == self._usual_provider:
            raise SampleFailed("login", f"Codex has no saved login. {_LOGIN_FIX}")
        return self._parent() | {
            "model": self._model,
            "modelProvider": provider,
            "baseInstructions": RUBRIC,
            "ephemeral": True,
            "excludeTurns": True,
            "sandbox": "read-only",
            "approvalPolicy": "never",
            "serviceTier": "default",  # the catalogue's own choice uses more of the plan
            "cwd": str(self._folder),
            "config": self._config,
        }

    def _parent(self) -> Message:
        """An empty thread, as a file of our own, from which each prompt's thread is forked.

        Forks share its id as their key to the service's cache. And no setting keeps Codex from
        sending its home's AGENTS.md, but it sends none that the parent is said to have seen.
        """
        rules = _rules_in(_home(self.launch.env))
        id = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{self._folder}\n{rules}"))
        path, cwd = self._folder / f"{id}.jsonl", str(self._folder)
        if not path.exists():
            payloads = {
                "session_meta": _PARENT | {"id": id, "cwd": cwd},
                "world_state": {"full": True, "state": {"agents_md": {"text": rules or None}}},
                "turn_context": _PARENTS_TURN | {"model": self._model, "cwd": cwd},
            }
            lines = ({"timestamp": _EPOCH, "type": k, "payload": v} for k, v in payloads.items())
            write_atomically(path, "".join(f"{json.dumps(line)}\n" for line in lines))
        return {"threadId": id, "path": str(path)}

    def _conversation_in(self, fields: Message) -> str:
        return str(fields.get("threadId") or (fields.get("thread") or {}).get("id"))

    def _prompt(self, conversation: str, prompt: Prompt) -> Future[Message]:
        turn = {
            "threadId": conversation,
            "input": [{"type": "text", "text": prompt.text}],
            "environments": [],
            "outputSchema": SAMPLE_SCHEMA,
        }
        return self._request("turn/start", turn)

    def _reply(self, next_event: Callable[[], Message], meter: Meter) -> Completion:
        while (event := next_event())["method"] != "turn/completed":
            _take(event, meter)
        turn = event["params"]["turn"]
        if error := turn.get("error"):
            raise _failure(error)
        texts = [item["text"] for item in turn["items"] if item["type"] == "agentMessage"]
        return Completion(texts[-1] if texts else "", None)

    def _end(self, conversation: str) -> None:
        self._request("thread/unsubscribe", {"threadId": conversation})


def _take(event: Message, meter: Meter) -> None:
    match event["method"], event["params"]:
        case "thread/tokenUsage/updated", {"tokenUsage": {"last": last, "total": total}}:
            _note_usage(last, total, meter)
        case "error", {"error": error, "willRetry": True}:
            meter.note_retry(_failure(error))
        case "item/started", {"item": {"type": kind}} if kind not in _ALLOWED_ITEMS:
            raise failures.wants_a_tool()


def _note_usage(last: Message, total: Message, meter: Meter) -> None:
    # Codex tells a model that the tool it called is missing, and asks it again without end.
    is_asked_again = last != total
    if is_asked_again or not meter.input_tokens:
        meter.add_tokens(last.get("inputTokens"), last.get("outputTokens"))
        meter.add_cached(last.get("cachedInputTokens"), last.get("cacheWriteInputTokens"))
    if is_asked_again:
        meter.requests += 1
        raise failures.wants_a_tool()


def _failure(error: Message) -> SampleFailed:
    said = str(error.get("additionalDetails") or error.get("message"))
    kind = error.get("codexErrorInfo")
    if kind == "usageLimitExceeded":
        return failures.billing(failures.detail(said))
    if "Missing environment variable" in said:
        return failures.login(failures.detail(said), _LOGIN_FIX)
    if "max_output_tokens" in said:
        return failures.cut_off()
    if status := _status(kind, said):
        return failures.from_status(status, said, _LOGIN_FIX)
    if isinstance(kind, dict):  # the connection failed, or the service did
        return SampleFailed("outage", f"Codex gets no answer ({failures.detail(said)}).")
    return SampleFailed("service", f"`codex` reported an error ({failures.detail(said)}).")


def _status(kind: object, said: str) -> int | None:
    if isinstance(kind, dict):
        return next((each.get("httpStatusCode") for each in kind.values()), None)
    if named := _STATUS.search(said):
        return int(named[1])
    if said.startswith("{"):  # it passes on the body of a 400 as it is
        return 400
    return _STATUSES.get(str(kind))

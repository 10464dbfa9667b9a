"""An agent's own program, running as a judge, and a JSON-RPC client for those that speak it."""

import itertools
import json
import queue
import re
import subprocess
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, ClassVar, TypeVar, cast

from compass.base.text import decoded
from compass.config.environment import find_program
from compass.evaluators import failures
from compass.evaluators.failures import SampleFailed
from compass.evaluators.prompt import Prompt
from compass.evaluators.sampling import Completion, Meter

Message = dict[str, Any]
Events = queue.SimpleQueue[Message | None]  # None once the program has ended
_Result = TypeVar("_Result")

# A judge outlives a killed parent while a request is open. This shell shares its process group,
# and ends the group and removes its folder as soon as our end of its input closes.
_WATCHDOG = """trap '' TERM; read _; kill -TERM 0; sleep 2; rm -rf -- "$0"; kill -KILL 0"""
_LENGTH_HEADER = re.compile(rb"Content-Length: (\d{1,8})\s")
_METHOD_NOT_FOUND = -32601
_MOMENT_SECONDS = 0.05
_OF_SESSION = re.compile(r"COMPASS_|OTEL_|PWD$|OLDPWD$")
# A provider's key may be in a variable of any name.
_OF_LOGIN = re.compile(r"KEY|TOKEN|SECRET|AUTH|URL|HOST|PROXY|CERT|HOME|PROFILE|PROVIDER|REGION")


@dataclass(frozen=True)
class Launch:
    """Equal launches can share processes: they have the same command and the same account."""

    kind: type["Process"]
    argv: tuple[str, ...] = field(repr=False)
    model: str  # empty for the agent's own small one
    identity: frozenset[tuple[str, object]] = field(repr=False)
    # All of the caller's environment goes along, since a credential helper may need any of it.
    env: Mapping[str, str] = field(repr=False, compare=False)


def require_program(name: str, env: Mapping[str, str]) -> str:
    if program := find_program(name, env):
        return program
    raise failures.setup(
        f"The {name} evaluator can't find `{name}` on the PATH. "
        "Add it, or choose another evaluator.backend."
    )


def judges_env(env: Mapping[str, str]) -> dict[str, str]:
    """Managed settings may force hooks on, and Compass must never judge its own judge."""
    kept = {name: value for name, value in env.items() if not _OF_SESSION.match(name)}
    return kept | {"COMPASS_ENABLED": "false"}


def login_in(env: Mapping[str, str]) -> frozenset[tuple[str, object]]:
    """The variables that may decide where a request goes, or as whom."""
    return frozenset(item for item in env.items() if _OF_LOGIN.search(item[0].upper()))


def _in_a_moment(chore: Callable[..., None], *arguments: object) -> None:
    """By then the request has left, or the hook has its reply, so neither waits behind this."""
    timer = threading.Timer(_MOMENT_SECONDS, chore, arguments)
    timer.daemon = True
    timer.start()


class Process(ABC):
    """It starts at once, and makes no request until it is asked."""

    name: ClassVar[str]
    title: ClassVar[str]
    is_shared: ClassVar[bool]  # whether it can answer several prompts at once

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.is_ready = False  # a prompt would go out at once
        self._has_started = False
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._complaints: deque[str] = deque(maxlen=3)
        try:
            self._start()
        except OSError as error:
            raise failures.setup(f"`{self.name}` can't be started ({error}).") from None
        self._listener = self._in_background(self._read_complaints)
        self._in_background(self._read)
        self._in_background(self._write)

    @abstractmethod
    def wait_until_ready(self, deadline: float) -> None: ...

    @abstractmethod
    def ask(self, prompt: Prompt, provider: str, meter: Meter) -> Completion:
        """No earlier prompt is seen. `provider` is the session's, where its agent has several."""

    @abstractmethod
    def _receive(self, message: Message | None) -> None:
        """Called with each message from the program, and with None when it has ended."""

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        cast(IO[bytes], self._watchdog.stdin).close()
        self._outbox.put(None)

    def _start(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="compass-judge-"))
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, self._folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": "/usr/bin:/bin"},
            cwd="/",
            process_group=0,
        )
        try:
            self._process = self._spawn(*self.launch.argv)
        except OSError:
            self._watchdog.kill()
            self._watchdog.communicate()
            self._folder.rmdir()
            raise

    def _spawn(self, *argv: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=self.launch.env,
            cwd="/",  # the folder's name is sent, and its settings would apply
            process_group=self._watchdog.pid,
        )

    def _in_background(self, task: Any) -> threading.Thread:
        thread = threading.Thread(target=task, name=f"compass-{self.name}", daemon=True)
        thread.start()
        return thread

    def _send(self, message: Message) -> None:
        self._outbox.put(self._framed(json.dumps(message).encode()))

    def _framed(self, body: bytes) -> bytes:
        return body + b"\n"

    def _next(self, events: Events, deadline: float) -> Message:
        try:
            event = events.get(timeout=max(0, deadline - time.monotonic()))
        except queue.Empty:
            raise failures.late() from None
        if event is None:
            events.put(None)
            raise self._stopped()
        return event

    def _stopped(self) -> SampleFailed:
        said = failures.detail(" ".join(self._complaints)) or "it gave no reason"
        if self._has_started:
            return SampleFailed("service", f"`{self.name}` stopped unexpectedly ({said}).")
        return failures.setup(f"`{self.name}` stopped as it started ({said}). Update {self.title}.")

    def _write(self) -> None:
        """In a thread, because a full pipe would block the caller past its deadline."""
        with suppress(OSError), cast(IO[bytes], self._process.stdin) as pipe:
            for frame in iter(self._outbox.get, None):
                pipe.write(frame)
                pipe.flush()

    def _read(self) -> None:
        try:
            with cast(IO[bytes], self._process.stdout) as pipe:
                for message in self._messages(pipe):
                    self._receive(message)
        finally:
            self._listener.join(1)  # for its last words
            self._receive(None)
            self.close()
            self._process.wait()
            self._watchdog.wait()

    def _messages(self, pipe: IO[bytes]) -> Iterator[Message]:
        """Each is a line, or follows a header that gives its length."""
        for body in pipe:
            if header := _LENGTH_HEADER.match(body):
                while pipe.readline().strip():
                    pass
                body = pipe.read(int(header[1]))
            try:
                message = json.loads(body)
            except ValueError:
                message = None
            if isinstance(message, dict):
                yield message
            else:
                self._complaints.append(decoded(body))

    def _read_complaints(self) -> None:
        with cast(IO[bytes], self._process.stderr) as pipe:
            for line in filter(bytes.strip, pipe):
                self._complaints.append(decoded(line))


class RpcProcess(Process):
    """A JSON-RPC server, in which each prompt gets a conversation of its own."""

    is_shared = True
    opening_method: ClassVar[str]

    def __init__(self, launch: Launch) -> None:
        self._lock = threading.RLock()
        self._numbers = itertools.count(1)
        self._has_ended = False
        self._awaited: dict[int, Future[Message]] = {}
        self._conversations: dict[str, Events] = {}
        # Opened ahead, for the next prompt, with its parameters.
        self._spare: tuple[Message, Future[Message]] | None = None
        self._greeted: Future[None] = Future()
        super().__init__(launch)
        self._in_background(self._get_ready)

    @abstractmethod
    def _greet(self) -> None:
        """Shake hands and choose the model, or raise `SampleFailed`."""

    @abstractmethod
    def _opening(self, prompt: Prompt, provider: str) -> Message:
        """The parameters of a new conversation."""

    @abstractmethod
    def _conversation_in(self, fields: Message) -> str:
        """The id in the result that opens one, or in an event's parameters."""

    def _warm(self, conversation: str) -> None:
        """Do now what its first prompt would have to wait for."""

    @abstractmethod
    def _prompt(self, conversation: str, prompt: Prompt) -> Future[Message]: ...

    @abstractmethod
    def _reply(self, next_event: Callable[[], Message], meter: Meter) -> Completion: ...

    @abstractmethod
    def _end(self, conversation: str) -> None: ...

    def wait_until_ready(self, deadline: float) -> None:
        self._wait(self._greeted, deadline)

    def ask(self, prompt: Prompt, provider: str, meter: Meter) -> Completion:
        opening = self._opening(prompt, provider)
        conversation = self._conversation_in(self._wait(self._open(opening), meter.deadline))
        events = self._conversations[conversation] = Events()
        try:
            sent = self._prompt(conversation, prompt)
            _in_a_moment(self._open_ahead, opening)
            self._wait(sent, meter.deadline)
            meter.requests += 1
            return self._reply(lambda: self._next(events, meter.deadline), meter)
        finally:
            del self._conversations[conversation]
            _in_a_moment(self._end, conversation)

    def _open(self, opening: Message) -> Future[Message]:
        with self._lock:
            spare, self._spare = self._spare, None
        if spare and spare[0] == opening:
            return spare[1]
        if spare:
            self._once_open(spare[1], self._end)
        return self._request(self.opening_method, opening)

    def _open_ahead(self, opening: Message) -> None:
        with self._lock:
            if self._spare is None:
                self._spare = opening, self._request(self.opening_method, opening)
                self._once_open(self._spare[1], self._warm)

    def _once_open(self, opened: Future[Message], act: Callable[[str], None]) -> None:
        def if_it_opened(_: object) -> None:
            if opened.exception() is None:
                act(self._conversation_in(opened.result()))

        opened.add_done_callback(if_it_opened)

    def _get_ready(self) -> None:
        try:
            self._greet()
        except SampleFailed as error:
            self._greeted.set_exception(error)
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            self._greeted.set_exception(self._too_old(f"{type(error).__name__}: {error}"))
        else:
            self._has_started = self.is_ready = True
            self._greeted.set_result(None)
            return
        self.close()  # so that the next check starts afresh, when the user may have logged in

    def _too_old(self, cause: str) -> SampleFailed:
        return failures.setup(
            f"`{self.name}` doesn't answer as Compass expects ({failures.detail(cause)}). "
            f"Update {self.title}."
        )

    def _request(self, method: str, params: Message) -> Future[Message]:
        result: Future[Message] = Future()
        with self._lock:
            number = next(self._numbers)
            self._awaited[number] = result
            if self._has_ended:
                self._receive(None)
        self._send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        return result

    def _wait(self, result: Future[_Result], deadline: float) -> _Result:
        try:
            return result.result(max(0, deadline - time.monotonic()))
        except TimeoutError:
            raise failures.late() from None

    def _receive(self, message: Message | None) -> None:
        match message:
            case None:
                self._fail_all()
            case {"method": _, "id": number}:  # it wants an approval or a tool, and gets none
                error = {"code": _METHOD_NOT_FOUND, "message": "A judge may do nothing."}
                self._send({"jsonrpc": "2.0", "id": number, "error": error})
            case {"method": _, "params": dict(params)}:
                if events := self._conversations.get(self._conversation_in(params)):
                    events.put(message)
            case {"id": int(number)} if result := self._awaited.pop(number, None):
                if "error" in message:
                    result.set_exception(self._refusal(message["error"]))
                else:
                    result.set_result(message.get("result") or {})

    def _refusal(self, error: object) -> SampleFailed:
        error = error if isinstance(error, dict) else {"message": error}
        said = str(error.get("message"))
        if error.get("code") == _METHOD_NOT_FOUND or "unknown variant" in said:
            return self._too_old(said)
        return failures.setup(f"`{self.name}` refuses to judge ({failures.detail(said)}).")

    def _fail_all(self) -> None:
        with self._lock:
            self._has_ended = True
            while self._awaited:
                self._awaited.popitem()[1].set_exception(self._stopped())
        for events in list(self._conversations.values()):
            events.put(None)

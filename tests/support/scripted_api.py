"""A Messages, Chat Completions and Responses API on loopback that plays from a script.

    api.agent(use("Write", file_path=path, content="hi"), say("Done."))
    api.subagent("words from its brief", use("Bash", command="ls"))
    api.judge(score(0.2, "scope"))

A scripted reply is a `Message`, an `Error`, `HANG`, `HANG_UP`, a `Raw` body, or a function from
the `Request` to one of these. The function runs in the request's own thread, so it may wait.
"""

import json
import socket
import ssl
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from compass.evaluators.rubric import RUBRIC
from tests.support import websocket

DUMMY_KEY = "dummy-key-for-the-scripted-api"
USAGE = {"input_tokens": 100, "output_tokens": 20}

_PATHS = ("/v1/messages", "/chat/completions", "/responses")

HANG = object()  # no answer until the server closes
HANG_UP = object()  # the connection closes with no answer


@dataclass(frozen=True)
class Message:
    blocks: tuple[dict, ...]
    stop_reason: str = ""

    def __add__(self, other):
        """One assistant message with the blocks of both."""
        return Message(self.blocks + other.blocks, other.stop_reason)


@dataclass(frozen=True)
class Error:
    status: int
    message: str = "scripted error"
    retry_after: str | None = "0.001"  # so that a test doesn't sit through the usual pauses


@dataclass(frozen=True)
class Raw:
    body: str
    status: int = 200
    content_type: str = "text/html"
    headers: dict = field(default_factory=dict)


def as_json(content, status=200, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Raw(json.dumps(content), status, "application/json", headers)


def say(text, stop_reason=""):
    return Message(({"type": "text", "text": text},), stop_reason)


def think(text):
    return Message(({"type": "thinking", "thinking": text, "signature": "c2lnbmVk"},))


def use(tool, /, **tool_input):
    return Message(({"type": "tool_use", "name": tool, "input": tool_input},))


def score(value, concern="none", rationale="Scripted rationale.", reading="Do what was asked"):
    sample = {"primary_concern": concern, "one_line_rationale": rationale, "reading": reading}
    return say(json.dumps(sample | {"score": value}))


@dataclass(frozen=True)
class Request:
    target: str  # a whole URL when the server is used as a proxy
    headers: dict  # by lower-case name
    body: dict

    @property
    def messages(self):
        return self.body.get("messages") or self.body["input"]

    @property
    def system(self):
        of_chat = [each for each in self.messages if each.get("role") in ("system", "developer")]
        return _text_of(self.body.get("system") or [self.body.get("instructions"), *of_chat])

    @property
    def text(self):
        """All that the messages say, tool results included."""
        return _text_of(self.messages)

    @property
    def news(self):
        """What has been added since the assistant last spoke."""
        messages = self.body["messages"]
        spoken = [i for i, message in enumerate(messages) if message["role"] == "assistant"]
        return _text_of(messages[spoken[-1] + 1 :] if spoken else messages)


@dataclass
class Role:
    replies: list = field(default_factory=list)
    afterwards: object = say("Done.")
    requests: list = field(default_factory=list)

    def reply_to(self, request):
        self.requests.append(request)
        return self.replies.pop(0) if self.replies else self.afterwards


class ScriptedAPI:
    def __init__(self, tls: ssl.SSLContext | None = None):
        self._agent = Role()
        self._judge = Role(afterwards=score(0.9))
        self._subagents = {}
        self.arrivals = []  # every request of any method and path, without its body
        self.pages = {}  # a `Raw` for a GET, by path
        self._lock = threading.Lock()
        self.closed = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.api = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        if not self.closed.is_set():
            self.closed.set()
            self._server.shutdown()
            self._server.server_close()

    @property
    def env(self):
        """What points Claude Code and the evaluators at this server, and nowhere else."""
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def agent(self, *replies):
        """Queue the main agent's replies. When none are left, it says "Done."."""
        with self._lock:
            self._agent.replies += replies

    def subagent(self, marker, *replies):
        """Queue replies for the conversation whose brief holds `marker`. Returns its requests."""
        with self._lock:
            role = self._subagents.setdefault(marker, Role())
            role.replies += replies
            return role.requests

    def judge(self, *replies):
        """Set the judge's replies, one for each sample. The last repeats. At first it says 0.9."""
        with self._lock:
            *self._judge.replies, self._judge.afterwards = replies

    @property
    def agent_requests(self):
        return list(self._agent.requests)

    @property
    def judge_requests(self):
        return list(self._judge.requests)

    def reply_to(self, request):
        with self._lock:
            reply = self._role_for(request).reply_to(request)
        return reply(request) if callable(reply) else reply

    def _role_for(self, request):
        if RUBRIC.strip() in request.system:
            return self._judge
        if not request.body.get("tools"):  # a title or a summary
            return Role()
        brief = _text_of(request.messages[0])
        routes = (role for marker, role in self._subagents.items() if marker in brief)
        return next(routes, self._agent)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def server_bind(self):
        # The parent class looks up the host's name, which can take seconds on macOS.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError, ssl.SSLError):  # clients hang up when interrupted
            super().handle()

    def parse_request(self):
        if is_valid := super().parse_request():
            headers = {name.lower(): value for name, value in self.headers.items()}
            self.arrival = Request(self.path, headers, {})
            self.server.api.arrivals.append(self.arrival)
        return is_valid

    def log_message(self, *_):
        pass

    def do_GET(self):
        if self.headers.get("upgrade") == "websocket":
            return self._converse()
        return self._send(self.server.api.pages.get(urlsplit(self.path).path, Raw("", 404)))

    do_HEAD = do_GET

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        api = self.server.api
        if not urlsplit(self.path).path.endswith(_PATHS):
            return self._send(Raw("", 404))
        request = replace(self.arrival, body=json.loads(body))
        reply = HANG_UP if api.closed.is_set() else api.reply_to(request)
        if reply is HANG:
            api.closed.wait()
        if reply is HANG or reply is HANG_UP:
            self.close_connection = True
            return self.connection.shutdown(socket.SHUT_RDWR)
        return self._send(_on_the_wire(reply, request))

    def _converse(self):
        """The Responses API over a WebSocket. A request may continue the one before it."""
        websocket.accept(self)
        earlier = []
        for body in websocket.messages_from(self.rfile):
            earlier = (earlier if body.get("previous_response_id") else []) + body["input"]
            request = replace(self.arrival, body=body | {"input": earlier})
            self.server.api.arrivals.append(request)
            if body.get("generate") is False:  # it only warms the service up
                ready = {"id": _new_id("resp")}
                events = [{"type": "response.completed", "response": ready}]
            else:
                events = _response_events(self.server.api.reply_to(request))
            self.wfile.write(b"".join(map(websocket.framed, events)))

    def _send(self, raw):
        body = raw.body.encode()
        self.send_response(raw.status)
        self.send_header("content-type", raw.content_type)
        self.send_header("content-length", str(len(body)))
        for name, value in raw.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def _on_the_wire(reply, request):
    if isinstance(reply, Raw):
        return reply
    if isinstance(reply, Error):
        error = {"type": _ERROR_TYPES.get(reply.status, "api_error"), "message": reply.message}
        headers = {} if reply.retry_after is None else {"retry-after": reply.retry_after}
        body = json.dumps({"type": "error", "error": error})
        return Raw(body, reply.status, "application/json", headers)
    if request.target.endswith("/responses"):
        return _stream(_response_events(reply))
    if request.target.endswith("/chat/completions"):
        completion = _chat_completion(reply, request)
        if request.body.get("stream"):
            return _stream(_chat_chunks(completion))
        return as_json(completion)
    blocks = [
        block | {"id": _new_id("toolu")} if block["type"] == "tool_use" else block
        for block in reply.blocks
    ]
    calls_tool = any(block["type"] == "tool_use" for block in blocks)
    message = {
        "id": _new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": blocks,
        "stop_reason": reply.stop_reason or ("tool_use" if calls_tool else "end_turn"),
        "stop_sequence": None,
        "usage": USAGE,
    }
    return _stream(_events(message)) if request.body.get("stream") else as_json(message)


def _stream(events):
    def lines(event):
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n"

    return Raw("".join(map(lines, events)), content_type="text/event-stream")


def _response_events(reply):
    content = [{"type": "output_text", "text": _text_of(list(reply.blocks)), "annotations": []}]
    item = {"type": "message", "id": _new_id("msg"), "role": "assistant", "content": content}
    usage = USAGE | {"total_tokens": sum(USAGE.values())}
    response = {"id": _new_id("resp"), "status": "completed", "output": [item], "usage": usage}
    yield {"type": "response.created", "response": {"id": response["id"]}}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": response}


def _chat_chunks(completion):
    [choice] = completion["choices"]
    chunk = completion | {"object": "chat.completion.chunk"}
    yield chunk | {"choices": [{"index": 0, "delta": choice["message"]}], "usage": None}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield "[DONE]"


def _chat_completion(reply, request):
    ending = {"max_tokens": "length", "refusal": "content_filter"}.get(reply.stop_reason, "stop")
    message = {"role": "assistant", "content": _text_of(list(reply.blocks))}
    return {
        "id": _new_id("chat"),
        "object": "chat.completion",
        "created": 1,
        "model": request.body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": ending}],
        "usage": {
            "prompt_tokens": USAGE["input_tokens"],
            "completion_tokens": USAGE["output_tokens"],
            "total_tokens": sum(USAGE.values()),
        },
    }


def _events(message):
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        opening, deltas = _in_pieces(block)
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": USAGE}
    yield {"type": "message_stop"}


def _in_pieces(block):
    match block:
        case {"type": "text", "text": text}:
            return block | {"text": ""}, [{"type": "text_delta", "text": text}]
        case {"type": "thinking", "thinking": thinking, "signature": signature}:
            return block | {"thinking": "", "signature": ""}, [
                {"type": "thinking_delta", "thinking": thinking},
                {"type": "signature_delta", "signature": signature},
            ]
    delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    return block | {"input": {}}, [delta]


def _new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def _text_of(content):
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text_of, content)))
    if isinstance(content, dict):
        return _text_of(content.get("text") or content.get("content"))
    return content or ""

"""How long one session's reads take while another session sends a very large command."""

import statistics

from benchmarks.hooks import start_session
from benchmarks.timing import report, scratch, time_hook
from tests.support.holds import REQUEST, bash

CHARS = 900_000
SLOWEST_READ_MS = 250
HEREDOCS = {
    "Python code": ("python3 -", "", "a = b(1)\n", ""),
    "a Python string": ("python3 -", "open('a.txt', 'w').write('''", "some text\n", "''')\n"),
    "JavaScript": ("node -", "", "a = b(1);\n", ""),
    "a file's text": ("cat > a.py", "", "a = b(1)\n", ""),
}


def reads_beside_heredocs(rounds: int) -> None:
    for name, (program, head, line, tail) in HEREDOCS.items():
        body = head + line * (CHARS // len(line)) + tail
        with scratch() as sandbox:
            start_session(sandbox)
            times = []
            for number in range(rounds):
                sender = f"sender-{number}"
                sandbox.event("UserPromptSubmit", prompt=REQUEST, session_id=sender)
                call = bash(f"{program} <<'E'\n{body}E\n# {number}")
                large = sandbox.start_hook(
                    sandbox.tool_event("PreToolUse", *call, session_id=sender)
                )
                while large.process.poll() is None:
                    times.append(time_hook(sandbox, sandbox.tool_event("PreToolUse", *bash("ls"))))
                large.reply()
        figure = f"{statistics.median(times):.0f} ms, worst {max(times):.0f}"
        target = f"worst {SLOWEST_READ_MS} ms"
        report(f"a read beside 900 KB of {name}", figure, target, max(times) <= SLOWEST_READ_MS)


if __name__ == "__main__":
    reads_beside_heredocs(rounds=3)

"""What a very large call costs, and how long another session's reads take meanwhile."""

import statistics
import string
import time
import uuid
from typing import Any

from benchmarks.hooks import start_session
from benchmarks.timing import report, scratch, time_hook
from tests.support.holds import REQUEST, bash, edit
from tests.support.sandbox import Sandbox

CHARS = 900_000
SLOWEST_READ_MS = 250
SLOWEST_SCRIPT_MS = 1000
MEGABYTE = 1_000_000
DEAREST_MARK = 3
PLAIN = "The quick brown fox jumps over the lazy dog.\n"
MARKS = (
    *string.punctuation,
    " ",
    "\t",
    "\n",
    "a",
    "0",
    "é",
    "# ",
    "/*",
    "<!--",
    "\\\n",
    "a=",
    "a.",
)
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
                times += _send(sandbox, bash(f"{program} <<'E'\n{body}E\n# {number}"))[1]
        figure = f"{statistics.median(times):.0f} ms, worst {max(times):.0f}"
        target = f"worst {SLOWEST_READ_MS} ms"
        report(f"a read beside 900 KB of {name}", figure, target, max(times) <= SLOWEST_READ_MS)


def large_scripts(rounds: int) -> None:
    for name, (command, files) in _large_scripts().items():
        with scratch(in_process=True) as sandbox:
            sandbox.write(files)
            start_session(sandbox)
            ms = max(_processor_ms(sandbox, bash(command)) for _ in range(rounds))
        report(name, f"{ms:.0f} ms", f"{SLOWEST_SCRIPT_MS} ms", ms <= SLOWEST_SCRIPT_MS)


def _large_scripts() -> dict[str, tuple[str, dict[str, str]]]:
    def times(count: int, text: str) -> str:
        return "".join(text.replace("§", str(number)) for number in range(count))

    doubts = times(4, "ifeq ($(shell a§),1)\n") + times(4, "endif\n")
    recursive = doubts + "a:\n" + times(150, "\t$(MAKE) t§\n") + times(8000, "t§:\n\techo §\n")
    includes = {f"{number}.mk": times(7500, f"{number}-§.o: §.c\n") for number in range(10)}
    includes["Makefile"] = doubts + times(10, "include §.mk\n") + "a: " + times(300, "§.o ")
    library = {"lib.sh": times(3000, "f§() { echo §; }\n"), "a.sh": times(100, ". ./lib.sh\n")}
    case = "f() { case $1 in\n" + times(1500, "a§) A=§;;\n") + "esac; }\n" + times(1500, "f §\n")
    just = "a: " + times(200, "b ") + "\nb " + times(15_000, "p§='' ") + ":\n"
    return {
        "a Makefile that calls itself 150 times": ("make", {"Makefile": recursive}),
        "a Makefile with ten large includes": ("make a", includes),
        "a large library, sourced 100 times": ("sh a.sh", library),
        "a `case` of 1,500 arms, called 1,500 times": ("sh a.sh", {"a.sh": case}),
        "a recipe with 15,000 parameters": ("just", {"justfile": just}),
    }


def repeated_marks(rounds: int) -> None:
    costs, work, reads = {}, {}, []
    with scratch() as sandbox:
        start_session(sandbox)
        for mark in (PLAIN, *MARKS):
            sent = [_send(sandbox, _write_of(mark)) for _ in range(rounds)]
            costs[mark] = statistics.median(cost for cost, _ in sent)
            reads += [read for _, beside in sent for read in beside]
    _report_marks("the hook", costs)
    figure = f"{statistics.median(reads):.0f} ms, worst {max(reads):.0f}"
    target = f"worst {SLOWEST_READ_MS} ms"
    report("a read beside them", figure, target, max(reads) <= SLOWEST_READ_MS)

    # So large a call gets a process of its own, whose start would hide a dear mark.
    with scratch(in_process=True) as sandbox:
        start_session(sandbox)
        for mark in (PLAIN, *MARKS):
            work[mark] = min(_processor_ms(sandbox, _write_of(mark)) for _ in range(rounds + 1))
    _report_marks("its check alone", work)


def _write_of(mark: str) -> tuple[str, dict[str, Any]]:
    return edit(new=mark * (MEGABYTE // len(mark.encode())) + "\nx = 1")


def _processor_ms(sandbox: Sandbox, call: tuple[str, dict[str, Any]]) -> float:
    started = time.process_time()
    sandbox.before(*call)
    return (time.process_time() - started) * 1000


def _report_marks(what: str, costs: dict[str, float]) -> None:
    report(f"a write of 1 MB of plain text, {what}", f"{costs[PLAIN]:.0f} ms")
    for mark in sorted(MARKS, key=costs.__getitem__, reverse=True)[:3]:
        ratio = costs[mark] / costs[PLAIN]
        report(f"  of {mark!r}", f"{ratio:.2f}x", f"{DEAREST_MARK}x", ratio <= DEAREST_MARK)


def _send(sandbox: Sandbox, call: tuple[str, dict[str, Any]]) -> tuple[float, list[float]]:
    """Its milliseconds, from a session of its own, and those of the reads made meanwhile."""
    sender = uuid.uuid4().hex
    sandbox.event("UserPromptSubmit", prompt=REQUEST, session_id=sender)
    started, reads = time.perf_counter(), []
    large = sandbox.start_hook(sandbox.tool_event("PreToolUse", *call, session_id=sender))
    while large.process.poll() is None:
        reads.append(time_hook(sandbox, sandbox.tool_event("PreToolUse", *bash("ls"))))
        time.sleep(0.01)
    elapsed = (time.perf_counter() - started) * 1000
    if "could not check" in (message := large.reply().message):
        raise RuntimeError(message)
    return elapsed, reads

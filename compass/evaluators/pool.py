"""The evaluators that run an agent's own program, and the pool that keeps those warm."""

import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from compass.base.state import per_worker
from compass.evaluators.failures import SampleFailed
from compass.evaluators.model import Evaluation, Failure, Question
from compass.evaluators.process import Launch, Process
from compass.evaluators.prompt import Prompt, prompt_for
from compass.evaluators.sampling import Completion, Meter, draw_samples

IDLE_SECONDS = 120
MOST_SAMPLES = 15  # at once, and so at most as many processes; further samples wait their turn
MOST_BEHIND = 5  # the others are kept for checks that an agent waits for
_MOST_USES = 100  # a process grows with use


@dataclass(frozen=True)
class ProgramEvaluator:
    launch: Launch
    model: str  # this and the next three are for the user
    route: str
    payer: str
    remark: str = ""
    # The character by which a prompt could make the program attach a file or a skill.
    mention: re.Pattern[str] | None = None

    @property
    def name(self) -> str:
        return self.launch.kind.name

    def evaluate(self, question: Question) -> Evaluation:
        options, prompt = question.settings.evaluator, prompt_for(question)
        if self.mention:
            prompt = prompt.with_escaped(self.mention)
        the_pool().keep(self.launch, options.n)
        evaluation = draw_samples(self.name, partial(self._ask, question, prompt), question, prompt)
        if options.temperature is not None:
            warning = f"`{self.name}` takes no temperature, so evaluator.temperature is not sent."
            return replace(evaluation, warnings=(warning,))
        return evaluation

    def warm_up(self, samples: int) -> None:
        def start(pool: Pool) -> None:
            with suppress(SampleFailed):  # the first check meets it again, and reports it
                pool.warm(self.launch, samples)

        threading.Thread(target=start, args=[the_pool()], name="compass-pool", daemon=True).start()

    def _ask(self, question: Question, prompt: Prompt, meter: Meter) -> Completion:
        pool, process, answered = the_pool(), None, False
        try:
            meter.trouble = Failure("service", f"`{self.name}` didn't get ready in time.")
            with meter.stopped() as ready_by:
                process = pool.take(self.launch, ready_by, behind=question.behind)
                process.wait_until_ready(ready_by)
            meter.trouble = None
            reply = process.ask(prompt, question.write.conversation.provider, meter)
            answered = True
            return reply
        finally:
            # Only one that answered is kept. Another may retry for ever, or hold a stale login.
            if process:
                pool.give_back(process, reusable=answered, behind=question.behind)


@dataclass(slots=True)
class _Member:
    users: int = 0
    uses: int = 0
    idle_since: float = field(default_factory=time.monotonic)
    is_retired: bool = False  # it ends when its last user has done


class Pool:
    """A sample borrows one process, so no check holds some while it waits for more."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._members: dict[Process, _Member] = {}
        self._samples = 0
        self._behind = 0

    def warm(self, launch: Launch, samples: int) -> None:
        """See that there are processes for so many samples, as far as there is room."""
        with self._changed:
            self.keep(launch, samples)
            missing = (1 if launch.kind.is_shared else samples) - len(self._of(launch))
            for _ in range(min(missing, MOST_SAMPLES - len(self._members))):
                self._start(launch)

    def keep(self, launch: Launch, samples: int) -> None:
        """Restart the idle time of the processes that a check in doubt would need."""
        with self._changed:
            for process in self._free(launch)[-samples:]:
                self._members[process].idle_since = time.monotonic()

    def take(self, launch: Launch, deadline: float, *, behind: bool) -> Process:
        with self._changed:
            seconds = deadline - time.monotonic()
            if not self._changed.wait_for(lambda: self._has_room(behind), seconds):
                name = launch.kind.name
                raise SampleFailed("service", f"Every `{name}` process is busy with other checks.")
            free = self._free(launch)
            if behind and not launch.kind.is_shared and len(self._members) < MOST_SAMPLES:
                free = free[:-1]  # the best one stays for a check that waits
            process = free[-1] if free else self._start(launch)
            self._members[process].users += 1
            self._samples += 1
            self._behind += behind
            return process

    def give_back(self, process: Process, *, reusable: bool, behind: bool) -> None:
        with self._changed:
            self._samples -= 1
            self._behind -= behind
            if member := self._members.get(process):
                member.users -= 1
                member.uses += 1
                member.idle_since = time.monotonic()
                member.is_retired |= not reusable or member.uses >= _MOST_USES
                if member.is_retired and not member.users:
                    self._close(process)
            self._changed.notify_all()

    def close_idle(self, seconds: float = IDLE_SECONDS) -> None:
        with self._changed:
            for process, member in list(self._members.items()):
                if not member.users and time.monotonic() - member.idle_since >= seconds:
                    self._close(process)

    def close(self) -> None:
        with self._changed:
            for process in list(self._members):
                self._close(process)

    def _has_room(self, behind: bool) -> bool:
        if behind and self._behind >= MOST_BEHIND:
            return False
        return self._samples < MOST_SAMPLES

    def _of(self, launch: Launch) -> list[Process]:
        for process in [each for each in self._members if not each.is_alive]:
            self._close(process)
        serving = (process for process, each in self._members.items() if not each.is_retired)
        return [process for process in serving if process.launch == launch]

    def _free(self, launch: Launch) -> list[Process]:
        """The best comes last: one that is ready, and has been run in by use."""
        free = [
            each for each in self._of(launch) if each.is_shared or not self._members[each].users
        ]
        return sorted(free, key=lambda each: (each.is_ready, self._members[each].uses))

    def _start(self, launch: Launch) -> Process:
        if len(self._members) >= MOST_SAMPLES:
            since = {p: each.idle_since for p, each in self._members.items() if not each.users}
            self._close(min(since, key=since.__getitem__))
        process = launch.kind(launch)
        self._members[process] = _Member()
        return process

    def _close(self, process: Process) -> None:
        process.close()
        del self._members[process]


@per_worker
def the_pool() -> Pool:
    return Pool()

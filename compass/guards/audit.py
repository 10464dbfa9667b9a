"""Running checks because the user asks."""

from compass.context import Context
from compass.guards.definition.levels import level_of
from compass.guards.definition.rulebook import Guard
from compass.guards.engine import record
from compass.guards.event import GuardEvent, Outcome
from compass.guards.kinds.check import run_checks
from compass.guards.kinds.results import CheckReport
from compass.guards.run import GuardRun


def audit_scene(context: Context) -> GuardRun:
    return GuardRun(GuardEvent("manual"), context)


def audit_guard(guard: Guard, run: GuardRun) -> CheckReport:
    """Run its checks, whatever its conditions say."""
    report = run_checks(guard, run)
    lines = [result.heading for result in report.failures or report.results]
    outcome: Outcome = "failed" if report.failures else "passed"
    if lines:
        record(guard, level_of(guard, run.context).level, outcome, "; ".join(lines), run)
    return report

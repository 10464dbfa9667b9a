"""`check`: running commands and built-in inspections, and keeping their results."""

import time
from collections.abc import Callable

from compass.base.errors import CompassError
from compass.base.secrets import mask_secrets
from compass.base.text import head_and_tail, one_line, printable
from compass.guards.conditions import contents_of, watches_contents
from compass.guards.definition.rulebook import Guard
from compass.guards.definition.schema import Check, Expectation
from compass.guards.kinds.builtins import backlog, clean, layout, setup
from compass.guards.kinds.commands import Finished, run_command
from compass.guards.kinds.notes import doctor, scatter
from compass.guards.kinds.require import save_for_reading
from compass.guards.results import Cause, CheckReport, CheckResult, Inspection
from compass.guards.run import GuardRun
from compass.guards.store import GuardStore

_BUILTINS: dict[str, Callable[[Check, GuardRun], Inspection]] = {
    "backlog": backlog,
    "clean": clean,
    "doctor": doctor,
    "layout": layout,
    "scatter": scatter,
    "setup": setup,
}
_OUTPUT_LINES = 15
_LINE_CHARS = 300
_KEPT_FAULTS = 200


def check(guard: Guard, run: GuardRun) -> Cause | None:
    report = run_checks(guard, run)
    if not report.results:
        return None
    _remember(guard, report, run)
    if not report.failures:
        return None
    suggestions = filter(None, (result.suggestion for result in report.failures))
    run.for_user += [f"Compass guard {guard.id} suggests: {each}" for each in suggestions]
    shown = report.results if run.moment == "start" else report.failures
    return Cause(
        tuple(line for result in shown for line in result.lines),
        only_warns=not any(result.blocks for result in report.failures),
    )


def _remember(guard: Guard, report: CheckReport, run: GuardRun) -> None:
    if guard.definition.report_to:
        _hand_over(guard, report, run)
    if not report.failures and watches_contents(guard):
        contents = contents_of(guard, run)
        with run.editing() as ledger:
            ledger.tally(guard.id).contents = contents
            ledger.tally(guard.id).passed = True
    if guard.definition.remind:
        with run.editing() as ledger:
            failed = [result for result in report.results if result.status == "FAIL"]
            ledger.tally(guard.id).reminder = [line for each in failed for line in each.lines]


def _hand_over(guard: Guard, report: CheckReport, run: GuardRun) -> None:
    text = "\n".join(line for result in report.results for line in result.lines)
    try:
        file = save_for_reading(guard.id, f"# {guard.id}\n\n{text}\n", run)
    except (CompassError, OSError) as error:
        run.for_user.append(f"Compass guard {guard.id} could not save its report: {error}")
        return
    with run.editing() as ledger:
        ledger.reports[guard.id] = file


def run_checks(guard: Guard, run: GuardRun) -> CheckReport:
    checks = run.book.checks_of(guard)
    fresh = [each for each in checks if id(each) not in run.results]
    run.results |= {id(each): _result(each, run) for each in fresh}
    for each in fresh:
        if each.heal and run.results[id(each)].faults and not run.dry_run:
            run_command(each.heal, run, each.timeout)
            run.results[id(each)] = second = _result(each, run)
            second.healed = not second.faults
    report = CheckReport(at=time.time(), results=[run.results[id(each)] for each in checks])
    if checks:
        _save_report(guard, report, run.store)
    return report


def _save_report(guard: Guard, report: CheckReport, store: GuardStore) -> None:
    kept = report.model_dump()
    for result in kept["results"]:
        del result["faults"][_KEPT_FAULTS:]
    store.project_notes.set(f"{guard.id}/report", kept)


def last_report(guard: Guard, store: GuardStore) -> CheckReport | None:
    stored = store.project_notes.get(f"{guard.id}/report")
    return None if stored is None else CheckReport.model_validate(stored)


def _result(check: Check, run: GuardRun) -> CheckResult:
    suggestion = ""
    try:
        if check.run:
            finished = run_command(check.run, run, check.timeout)
            found = Inspection(faults=_command_faults(finished, check.expect))
            if found.faults and check.suggest:
                suggestion = _suggestion(check, finished, run)
        else:
            found = _BUILTINS[str(check.builtin)](check, run)
    except (CompassError, OSError) as error:
        found = Inspection(faults=[str(error)])
    return CheckResult(
        name=head_and_tail(one_line(mask_secrets(check.title)), _LINE_CHARS),
        status="OK" if not found.faults else "WARN" if check.optional else "FAIL",
        critical=check.critical,
        faults=[head_and_tail(mask_secrets(printable(line)), _LINE_CHARS) for line in found.faults],
        coverage=found.coverage,
        suggestion=suggestion,
    )


def _command_faults(finished: Finished, expect: Expectation | None) -> list[str]:
    output = finished.output.replace("\r\n", "\n").strip()
    # Masked before it is split, since a private key spans lines.
    printed = mask_secrets(f"{output}\n{finished.errors}").splitlines()
    tail = [line for line in printed if line.strip()][-_OUTPUT_LINES:]
    if finished.trouble:
        return [finished.trouble, *tail]
    # A program that broke prints nothing too. `grep` finding nothing fails without complaint.
    broke = bool(finished.status and finished.errors.strip())
    if expect is None or (broke and expect.test == "empty"):
        return [f"exited {finished.status}", *tail] if finished.status else []
    return [] if _satisfies(output, expect) else _unexpected(expect, tail)


def _unexpected(expect: Expectation, tail: list[str]) -> list[str]:
    if len(tail) > 1:
        return [f"expected {expect.source}, found:", *tail]
    return [f"expected {expect.source}, found {tail[0] if tail else 'nothing'}"]


def _satisfies(output: str, expect: Expectation) -> bool:
    if expect.pattern:
        return expect.pattern.found_in(output)
    return {
        "empty": not output,
        "not_empty": bool(output),
        "contains": expect.operand in output,
        "equals": expect.operand == output,
    }[expect.test]


def _suggestion(check: Check, finished: Finished, run: GuardRun) -> str:
    value = mask_secrets(printable(finished.output.strip()))
    if finished.trouble or not value or "\n" in value or len(value) > _LINE_CHARS:
        return ""
    owners = (guard for guard in run.book.guards.values() if check in guard.definition.checks)
    place = run.workspace.shorten(next(owners).sources["checks"])
    return f'if {value} is right, set expect = "equals:{value}" for {check.title} in {place}'

"""From a command line to everything that it would change."""

import re
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import islice, pairwise

from compass.base.stamps import Stamp, file_stamp
from compass.base.state import cached_property, per_worker
from compass.model.call import Call, RunShell
from compass.model.effect import Target, UnreadCommand
from compass.model.workspace import Workspace, is_within
from compass.shell.bare import bare_command
from compass.shell.branches import BranchWalker
from compass.shell.changes import Change, Report, as_name, file_change
from compass.shell.expansion import Scope
from compass.shell.model import (
    ANY_VARIABLE,
    Arguments,
    Invocation,
    OverLimit,
    Place,
    Redirection,
    Script,
    Unparsable,
    Word,
    check_nesting,
    shown,
    split_arguments,
)
from compass.shell.powershell import as_shell, cmdlet, is_cmdlet
from compass.shell.programs import READERS
from compass.shell.programs.compass import note_own_code
from compass.shell.programs.git_line import Answers, diff_file, narrow_to_diff, reverted
from compass.shell.project_scripts import MAX_SCRIPT_DEPTH, ProjectScript, ProjectScripts
from compass.shell.table import Tool, apply_rules, is_dry_run, tool_named
from compass.shell.unknown import apply_patterns, note_destroying_verb, note_remote_command
from compass.shell.walk import AskGit, Walker

UNPARSED = Target.of(UnreadCommand("unparsed"), "opaque", exact=False)
_TOO_LARGE = Target.of(UnreadCommand("over-limit"), "opaque", exact=False)

# The usual names of the scripts that keep a project up, and that remove their own output.
_UPKEEP = re.compile(
    r"(?:pre|post|run[_-]?|dist|real)?(?:all|build|bundle|check|ci|clean|compile|cov|dev|dist|doc"
    r"|e2e|fmt|format|gen|html|install|lint|pack|prepare|start|test|typecheck|watch)"
    r"(?:s|erage|erate|up|cov|clean)?(?![a-z])"
)
_ASKS_TO_WRITE = re.compile(
    r"update|snapshot|regen|golden|bless|record|write|accept|approve|fix(?!ture)|junit|save|store"
    r"|out(?:put)?-?(?:file|dir)|(?:cov-report|profile)(?!=term)|^-[uo]$|^--out(?:put)?(?:=|$)",
    re.IGNORECASE,
)
_PLAIN_WORD = re.compile(r"[\w./@][\w./@:-]{0,39}")
_PLAIN_GIT_READS = (("ls-files",), ("status",), ("grep",), ("log",))
_ENTRY_WORDS = 3
_MOST_KNOWN_SCRIPTS = 32
_LEVELS_PER_INTERPRETER = 10
_MAX_NAMED = 100  # keeps the search for targets among the arguments from going quadratic
_OUTPUT_OPTIONS = ("-o", "--out", "--output", "--outfile", "--out-file", "--output-file")
_FILE_NAME = re.compile(r"[^\s=:,]*\.[A-Za-z]\w{0,7}")  # not a format, as in `-o json`


@dataclass(slots=True)
class Analysis:
    changes: list[Change] = field(default_factory=list)
    commands: list[Invocation] = field(default_factory=list)  # wrappers among them
    runs: bool = False
    may_write_more: bool = False
    rules_out_changes: bool = False  # in a branch that is taken not to run
    unread: list[str] = field(default_factory=list)  # the runs whose inside is not all known
    detaches: bool = False  # something that it starts may outlive it
    bare_command: str = ""  # filled in only where something changes
    over_limit: str = ""


@dataclass(frozen=True, slots=True)
class _KnownScript:
    analysis: Analysis
    stamps: dict[str, Stamp | None]  # of every file that was looked for

    def is_fresh(self) -> bool:
        return all(file_stamp(path) == stamp for path, stamp in self.stamps.items())


@per_worker
def _known_scripts() -> dict[Hashable, _KnownScript]:
    return {}


def _keep(key: Hashable, script: _KnownScript) -> None:
    uses_of_git = (each.argv for each in script.analysis.commands if each.program == "git")
    if any(argv[1:2] not in _PLAIN_GIT_READS for argv in uses_of_git):
        return  # what that does depends on the repository too
    known = _known_scripts()
    if len(known) >= _MOST_KNOWN_SCRIPTS:
        known.clear()
    known[key] = script


def analysis_of(
    call: Call, cwd: str, workspace: Workspace, write_patterns: tuple[str, ...] = ()
) -> Analysis:
    """Guards, the gate and the event after the call all get the analysis that was made before it.

    It depends on the disk, so that of a call with no id is not kept.
    """
    is_posix = not isinstance(call.action, RunShell) or call.action.dialect == "posix"
    analysing = _remembered if call.id else _remembered.__wrapped__
    return analysing(call.id, call.command, cwd, workspace, write_patterns, is_posix)


@lru_cache(maxsize=16)
def _remembered(
    call_id: str,
    command: str,
    cwd: str,
    workspace: Workspace,
    patterns: tuple[str, ...],
    is_posix: bool,
) -> Analysis:
    return analyse(command, cwd, workspace, patterns, is_posix=is_posix)


def analyse(
    command: str,
    cwd: str,
    workspace: Workspace,
    write_patterns: Sequence[str] = (),
    *,
    is_posix: bool = True,
) -> Analysis:
    try:
        code = command if is_posix else as_shell(command)
        return _Reader(workspace.with_git_budget(), write_patterns).read(code, Place(cwd))
    except OverLimit as limit:
        change = Change(_TOO_LARGE, "oversized command")
        return Analysis([change], bare_command="…", over_limit=f"The command {limit}.")
    except Unparsable:
        # Without a tree, nothing says which part of it is a file's text.
        return Analysis([Change(UNPARSED, "unparsed command")], bare_command="…")


class _Reader:
    """Reads one call: its command, the code inside that, and the scripts that it starts."""

    def __init__(
        self, workspace: Workspace, write_patterns: Sequence[str], prunes: bool = True
    ) -> None:
        """Without `prunes`, every branch of a script counts as taken."""
        self._workspace = workspace
        self._write_patterns = write_patterns
        self._prunes = prunes
        self._analysis = Analysis()
        self._open: list[ProjectScript] = []  # outermost first
        self._entry = ""  # the words that started the outermost

    @cached_property
    def _scripts(self) -> ProjectScripts:
        return ProjectScripts(self._workspace, self._analysis.changes)

    def read(self, command: str, place: Place) -> Analysis:
        walker = Walker(self._workspace.project, self._git_answers)
        script = walker.follow(command, self._scope(place))
        text = self._read_whole(script, depth=0)
        if self._analysis.changes and _runs_any(script, "[", "test"):
            self._spare_what_is_there(command, place)
        if self._analysis.changes:
            self._analysis.bare_command = bare_command(script, walker.heredocs, text)
        return self._analysis

    def _spare_what_is_there(self, command: str, place: Place) -> None:
        """A line that makes a file only if it is missing doesn't write one that is there."""
        pruned = _Reader(self._workspace, self._write_patterns)
        pruned._scripts.deadline = self._scripts.deadline
        try:
            pruned._read_branches(command, self._scope(place), depth=0)
        except (Unparsable, OverLimit):
            return
        left = {change.target for change in pruned._analysis.changes}
        if not left <= {change.target for change in self._analysis.changes}:
            return  # the two readings differ in more than their branches
        paths = pruned._scripts.found
        spared = {Target(path, action) for path in paths for action in ("write", "edit")} - left
        self._spare(lambda target: target in spared, start=0)

    def _spare(self, is_spared: Callable[[Target], bool], start: int) -> None:
        changes, count = self._analysis.changes, len(self._analysis.changes)
        changes[start:] = [each for each in changes[start:] if not is_spared(each.target)]
        self._analysis.rules_out_changes |= len(changes) < count

    def _git_answers(self) -> AskGit:
        return Answers(self._workspace).printed

    def _scope(self, place: Place) -> Scope:
        return Scope(place, _known_variables(place, self._workspace))

    def _read_whole(self, script: Script, depth: int) -> list[Word]:
        """Returns the inline text."""
        analysis = self._analysis
        analysis.commands += script.wrappers
        analysis.runs |= script.has_unknown_wrapper
        analysis.may_write_more |= script.has_unknown_wrapper
        text = self._read_new_steps(script, depth)
        analysis.detaches |= script.detaches and not _runs_any(script, "wait", "kill")
        for wrapper in script.wrappers if self._write_patterns else ():
            report = Report(wrapper, Arguments(), self._workspace, wrapper.program)
            apply_patterns(self._write_patterns, report)
            self._add(report.changes)
        return text

    def _read_new_steps(self, script: Script, depth: int) -> list[Word]:
        text: list[Word] = []
        for at, step in enumerate(script.steps[script.steps_read :], script.steps_read):
            if self._open:
                self._scripts.check_time()
            if isinstance(step, Redirection):
                self._add(changes := _redirected(step))
            else:
                report = self._read_invocation(step, depth)
                changes = report.changes
                text += report.text
            if changes:
                self._add(reverted(script.steps, at, self._workspace))
        script.steps_read = len(script.steps)
        return text

    def _read_invocation(self, invocation: Invocation, depth: int) -> Report:
        report = _examine(invocation, self._workspace)
        diff = diff_file(invocation) if report.changes else ""
        if diff and self._scripts.is_there(diff, "-f"):
            narrow_to_diff(report, diff)
        if self._write_patterns:
            apply_patterns(self._write_patterns, report)
        if invocation.place.remote:
            note_remote_command(report)
        self._analysis.commands.append(invocation)
        self._analysis.runs |= report.runs
        self._analysis.may_write_more |= report.has_code and not invocation.place.remote
        self._add(report.changes)
        if report.runs or report.changes:
            self._read_what_it_runs(report, depth)
        for code in report.scripts:
            self._read_inner_code(code, invocation.place, depth + _LEVELS_PER_INTERPRETER)
        return report

    def _read_what_it_runs(self, report: Report, depth: int) -> None:
        analysis, before = self._analysis, self._analysis.may_write_more
        analysis.may_write_more = False
        is_script = self._read_scripts_behind(report, depth)
        if report.runs and not (is_script or report.invocation.place.remote):
            analysis.may_write_more = not _only_checks(report)
        if analysis.may_write_more and not (self._open or report.has_code):
            analysis.unread.append(_as_entry(report))
        analysis.may_write_more |= before

    def _read_inner_code(self, code: str, place: Place, depth: int) -> None:
        check_nesting(depth)
        walker = Walker(self._workspace.project, self._git_answers)
        scope = replace(self._scope(place), exported=frozenset(ANY_VARIABLE))
        with suppress(Unparsable):  # it was pieced together from another language's strings
            self._read_whole(walker.follow(code, scope), depth)

    def _read_scripts_behind(self, report: Report, depth: int) -> bool:
        """False where there is none. An agent runs the same tests often, so the first is kept."""
        invocation, analysis = report.invocation, self._analysis
        if analysis.changes or self._entry:
            return self._look_behind(report, depth)
        texts = tuple(word.text for word in invocation.words)
        settings = (*invocation.env.items(), *self._write_patterns)
        key = (texts, invocation.place, settings, replace(self._workspace, git_budget=None))
        if (known := _known_scripts().get(key)) and known.is_fresh():
            analysis.changes += known.analysis.changes
            analysis.commands += known.analysis.commands
            analysis.may_write_more |= known.analysis.may_write_more
            analysis.detaches |= known.analysis.detaches
            analysis.rules_out_changes |= known.analysis.rules_out_changes
            self._entry = _as_entry(report)
            return True
        start = len(analysis.commands)
        is_script = self._look_behind(report, depth)
        found = replace(analysis, changes=[*analysis.changes], commands=analysis.commands[start:])
        if is_script and not self._scripts.is_out_of_time:
            _keep(key, _KnownScript(found, dict(self._scripts.stamps)))
        return is_script

    def _look_behind(self, report: Report, depth: int) -> bool:
        """A script that can't be followed is an ordinary run."""
        is_script = False
        try:
            for script in self._scripts.behind(report):
                if not (is_script or self._open):
                    self._entry = _as_entry(report)
                is_script = True
                self._look_inside(script, report.invocation, depth)
        except OverLimit:
            self._analysis.may_write_more = True
        return is_script

    def _look_inside(self, script: ProjectScript, caller: Invocation, depth: int) -> None:
        self._scripts.check_time()
        if len(self._open) >= MAX_SCRIPT_DEPTH or script in self._open:
            self._analysis.may_write_more = True
            return
        is_made = bool(script.up_to_date) and self._scripts.is_there(script.up_to_date)
        known = len(self._analysis.changes)
        scope = self._scope(script.place)
        scope.start({**caller.env, **script.env}, script.parameters)
        self._open.append(script)
        try:
            if self._read_branches(script.code, scope.copy(), depth):
                self._weigh_pruned(script.code, scope, depth, known)
        except (Unparsable, OverLimit):
            self._analysis.may_write_more = True
        self._open.pop()
        if is_made:
            self._spare(lambda target: is_within(target.name, script.up_to_date), known)

    def _read_branches(self, code: str, scope: Scope, depth: int) -> bool:
        """True if some were left out."""
        catch_up = partial(self._read_new_steps, depth=depth)
        project = self._workspace.project
        walker = BranchWalker(project, self._git_answers, self._scripts, catch_up, self._prunes)
        self._read_whole(walker.follow(code, scope), depth)
        return walker.has_pruned

    def _weigh_pruned(self, code: str, scope: Scope, depth: int, start: int) -> None:
        """A branch may be ruled out wrongly, and what it does must then be seen afterwards."""
        analysis = self._analysis
        if analysis.may_write_more or analysis.rules_out_changes:
            return
        whole = _Reader(self._workspace, self._write_patterns, prunes=False)
        whole._scripts, whole._open, whole._entry = self._scripts, [*self._open], self._entry
        whole._read_branches(code, scope, depth)
        counted = {change.target for change in analysis.changes[start:]}
        is_more = any(change.target not in counted for change in whole._analysis.changes)
        analysis.rules_out_changes = is_more or whole._analysis.may_write_more

    def _add(self, changes: list[Change]) -> None:
        if self._open:
            is_upkeep = any(_UPKEEP.match(script.name.lower()) for script in self._open)
            changes = [
                replace(each, target=replace(each.target, script=self._entry), is_upkeep=is_upkeep)
                for each in changes
            ]
        self._analysis.changes += changes


def _runs_any(script: Script, *programs: str) -> bool:
    return any(isinstance(step, Invocation) and step.program in programs for step in script.steps)


def _as_entry(report: Report) -> str:
    """Such as "./deploy.sh production". Options and text, which may hold secrets, are left out."""
    words, text = report.invocation.words, set(report.text)
    plain = (
        word.text
        for before, word in pairwise(words)
        if _PLAIN_WORD.fullmatch(word.text) and not re.fullmatch(r"--[\w-]+", before.text)
        if word not in text
    )
    return " ".join(map(as_name, [words[0].text, *islice(plain, _ENTRY_WORDS)]))


def _only_checks(report: Report) -> bool:
    """A test run that is told to record or to update something is no plain one."""
    invocation = report.invocation
    options = (word.text for word in invocation.words if word.text.startswith("-"))
    settings = (f"{name}={value}" for name, value in invocation.env.items())
    return report.only_checks and not any(map(_ASKS_TO_WRITE.search, (*options, *settings)))


def _known_variables(place: Place, workspace: Workspace) -> dict[str, str]:
    """A folder that the caller doesn't name is the usual one, since an agent's shell may set it."""
    return {
        "HOME": workspace.home,
        "PWD": place.cwd,
        "TMPDIR": "/tmp",
        **dict(pair for places in workspace.agents for pair in places.variables),
        "ONLOOKER_DIR": f"{workspace.home}/.onlooker",
        "XDG_CONFIG_HOME": f"{workspace.home}/.config",
        **dict(workspace.folder_variables),
    }


def _redirected(step: Redirection) -> list[Change]:
    if step.appends:
        change = file_change(step.path, "edit", step.place, "append")
    else:
        change = file_change(step.path, "write", step.place, "write", step.content)
    return [change] if change else []


def _examine(invocation: Invocation, workspace: Workspace) -> Report:
    tool = tool_named(invocation.program)
    if tool is None:
        return _examine_unknown(invocation, workspace)
    report = _empty_report(tool, invocation, workspace)
    is_code = _apply_table(tool, report)
    report.files((word.text for word in report.arguments.values(*tool.outputs)), "write")
    if is_code and not report.text:  # a script in a file
        _note_outputs(report)
    # The options after an interpreter's code are the code's own business.
    if not is_code and _only_shows(tool, report):
        report.changes.clear()
        report.scripts.clear()
    report.text += _inline_text(tool, report)
    if not tool.prose:
        report.text += _prose(invocation.words[1:], report)
    return report


def _empty_report(tool: Tool, invocation: Invocation, workspace: Workspace) -> Report:
    words = [word for word in invocation.words[1:] if word.text != "--" or not tool.forwards]
    arguments = split_arguments(words, tool.values, clusters=tool.clusters, attached=tool.attached)
    for folder in arguments.values(*tool.chdir):
        invocation = replace(invocation, place=invocation.place.inside(folder.text))
    return Report(invocation, arguments, workspace, tool.name, tool.aims)


def _apply_table(tool: Tool, report: Report) -> bool:
    """A rule, or else the program's own reader. True if that read an interpreter's code."""
    if apply_rules(tool, report):
        return False
    READERS[tool.reader](report)
    if tool.has_many_verbs and report.runs and not report.changes:
        note_destroying_verb(report)
    return tool.reader in ("python", "script")


def _examine_unknown(invocation: Invocation, workspace: Workspace) -> Report:
    report = Report(invocation, Arguments(), workspace, invocation.program)
    if is_cmdlet(invocation.program):
        cmdlet(report)
    else:
        report.runs = True
        note_own_code(invocation.words[0].text, report)
        _note_outputs(report)
        note_destroying_verb(report)
    report.text += _prose(invocation.words[1:], report)
    return report


def _note_outputs(report: Report) -> None:
    """Whatever the program, `-o report.json` names a file that it writes."""
    arguments = split_arguments(report.invocation.words[1:], _OUTPUT_OPTIONS, clusters=False)
    if not arguments.has("--help", "--dry-run"):
        names = (word.text for word in arguments.values(*_OUTPUT_OPTIONS))
        report.files(filter(_FILE_NAME.fullmatch, names), "write")


def _only_shows(tool: Tool, report: Report) -> bool:
    """Help, a version or a dry run."""
    arguments, words = report.arguments, report.invocation.words
    return (
        arguments.has("--help", "-help")
        or (words[-1].text == "-h" and "-h" in arguments.options)
        or (len(words) == 2 and words[1].text in ("--version", "-version", "-V", "-v"))
        or is_dry_run(tool, arguments)
    )


def _inline_text(tool: Tool, report: Report) -> list[Word]:
    arguments = report.arguments
    text = arguments.values(*tool.text)
    if "@all" in tool.text:
        text += report.invocation.words[1:] or [Word("")]  # envsubst takes its text from variables
    if "@first" in tool.text:
        text += arguments.operands[:1]
    if "@unnamed" in tool.text:
        text += [word for word in report.invocation.words[1:] if not _is_name(word, report)]
    return text


def _prose(words: Sequence[Word], report: Report) -> list[Word]:
    """The arguments that may be a file's text, whatever the program."""
    suspects = (word for word in words if word.may_be_text or word.is_assignment)
    return [word for word in suspects if not _is_target(word, report)]


def _is_name(word: Word, report: Report) -> bool:
    is_option = word.text in report.arguments.options
    return is_option or _is_target(word, report)


def _is_target(word: Word, report: Report) -> bool:
    if not report.changes or len(report.changes) > _MAX_NAMED:
        return False
    path = shown(report.invocation.place.path(word.text))
    return any(path in (change.target.name, change.copied_from) for change in report.changes)

"""Git's own options and aliases, and the subcommands whose targets are paths or remotes.

The table has the other subcommands. One that neither knows is never taken for a read.
"""

import posixpath
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import PurePosixPath

from compass.base import globs
from compass.base.git import FileState, Git, literal
from compass.base.secrets import mask_secrets
from compass.model.effect import TargetAction
from compass.model.impact import Push, Selection, SelectionVerb
from compass.model.workspace import is_within
from compass.shell.changes import Report, as_name
from compass.shell.model import UNKNOWN, VAGUE, Arguments, Invocation, Word, shown, split_arguments
from compass.shell.programs import files
from compass.shell.table import apply_rules, tool_named

_OWN_VALUES = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_FROM_FILE = "--pathspec-from-file"
_VALUES = (
    *("-b", "-B", "-e", "-o", "-s", "--source", "--exclude", "--file", "--type", "--repo"),
    *("--depth", "--branch", "--origin", "--push-option", "--orphan", "--default", "--reason"),
    _FROM_FILE,
)
_COMMIT_VALUES = (
    *("-m", "-F", "-C", "-c", "-t", "--message", "--file", "--author", "--date", "--trailer"),
    *("--fixup", "--squash", "--template", "--reuse-message", "--reedit-message", "--cleanup"),
)
_MAKES_BRANCH = ("-b", "-c", "--create", "--orphan")
_RESETS_BRANCH = ("-B", "-C", "--force-create")
_VALUES_OF = {
    "add": ("--chmod", _FROM_FILE),
    "commit": (*_COMMIT_VALUES, _FROM_FILE),
    "config": (*_VALUES, "-f"),
    "stash": ("-m", "--message", _FROM_FILE),
    "switch": (*_MAKES_BRANCH, *_RESETS_BRANCH),
}
_SHORT_FORMS: Mapping[SelectionVerb, Mapping[str, str]] = {
    "add": {"--all": "-A", "--update": "-u", "--force": "-f", "--patch": "-p"},
    "commit": {"--all": "-a", "--include": "-i", "--only": "-o", "--amend": "--amend"},
    "stash": {"--all": "-a", "--include-untracked": "-u", "--staged": "-S"},
}
_STASH_VERBS = ("push", "save", "pop", "apply", "branch", "drop", "clear", "create", "store")
_CONFIG_CHANGES = ("--unset", "--unset-all", "--remove-section", "--edit", "-e")
_STEERS_PUSHES = re.compile(r"push\.default|remote\..*(?:push|mirror)|branch\.|include", re.I)
_LAST_COMMIT = ("HEAD", "@", "")
_REVISION = re.compile(r"HEAD|@|.*[~^]\d*|[^@]*@\{.*\}|[0-9a-f]{7,40}|(?:origin|upstream)/.*")
_LOOKS_LIKE_FILE = re.compile(r"\.{1,2}|\.{0,2}/.*|.*/|.*\.[A-Za-z]\w{0,7}|[^*]*\*.*")
_PLAIN_NAME = re.compile(r"""[^\s=()"'`;{]{1,80}""")
_SUBCOMMAND = re.compile(rf"[\w{UNKNOWN}{VAGUE}-]+")
_DELETING_REFSPEC = re.compile(r"\+?:.")
_EXCLUDES = re.compile(r":/?[!^]|:\([\w,]*exclude")
_TRACKED: tuple[FileState, ...] = ("committed", "modified")
_SHORT_REF = re.compile(r"(?<![^+:])(?=(?:heads|tags)/)")
_MOST_SUBJECTS = 20
_MOST_PATHSPECS = 1_000


def git(report: Report) -> None:
    report.invocation, own = without_own_options(report.invocation)
    if not own.operands:
        return
    subcommand, *words = own.operands
    if _follows_table(own.operands, report):
        _note_other_push(own.operands, report)
        return
    report.operation = f"git {as_name(subcommand.text)}"
    name = "add" if subcommand.text == "stage" else subcommand.text
    if name not in _READERS:
        _alias_or_unknown(name, words, own, report)
        return
    attached = ("-S", "-u") if name == "commit" else ()
    report.arguments = split_arguments(words, _VALUES_OF.get(name, _VALUES), attached=attached)
    _READERS[name](report.arguments, report)


def _note_other_push(words: Sequence[Word], report: Report) -> None:
    """So that what is known or ruled about a branch holds for these ways of pushing too."""
    arguments = split_arguments(words, ("-P", "--prefix", "-m", "--message", "-b", "--branch"))
    match arguments.operands:
        case [Word(text="subtree"), Word(text="push"), remote, ref]:
            made_on_the_way = ref.with_text(f"{UNKNOWN}:{ref.text.rpartition(':')[2]}")
            _push(Arguments(operands=[remote, made_on_the_way]), report)
        case [Word(text="send-pack"), *_]:
            _push(split_arguments(words[1:], _VALUES), report)


def without_own_options(invocation: Invocation) -> tuple[Invocation, Arguments]:
    """The invocation in the folder where git works, and git's options before its subcommand."""
    own = split_arguments(invocation.words[1:], _OWN_VALUES, stop_at_operand=True)
    place = invocation.place
    for folder in own.values("-C"):
        place = place.inside(folder.text)
    tree = own.value("--work-tree") or invocation.env.get("GIT_WORK_TREE")
    repository = own.value("--git-dir") or invocation.env.get("GIT_DIR")
    if repository and own.texts[:1] == ["push"]:
        place = place.inside(re.sub(r"(?<![^/])\.git/?$", ".", repository))
    elif tree:
        place = place.inside(tree)
    return replace(invocation, place=place), own


def git_of(report: Report) -> Git | None:
    place = report.invocation.place
    return None if place.host else report.workspace.git(place.cwd)


def working_tree(report: Report) -> str:
    """The top of the working tree, as far as the disk or the line shows it."""
    if asked := git_of(report):
        return asked.top
    cwd, project = report.invocation.place.cwd, report.workspace.project
    is_own_tree = "worktrees/" in cwd.removeprefix(project)
    return project if is_within(cwd, project) and not is_own_tree else cwd


def _steers_pushes(key: str) -> bool:
    return bool(_STEERS_PUSHES.match(key)) or "*" in key


def clone_folder(source: str) -> str:
    return re.split("[/:]", source.rstrip("/"))[-1].removesuffix(".git")


def discard(paths: Sequence[Word], report: Report, revision: str = "HEAD") -> None:
    with report.marking(from_other_commit=revision not in _LAST_COMMIT):
        _reach(paths, "discard", ("modified",), report)


def _follows_table(words: Sequence[Word], report: Report) -> bool:
    table = tool_named("git:subcommands")
    assert table is not None
    report.arguments = split_arguments(words, table.values)
    return apply_rules(table, report)


def _settings_given(own: Arguments) -> dict[str, str]:
    pairs = (word.text.partition("=")[::2] for word in own.values("-c"))
    hidden = ((word.text.partition("=")[0], UNKNOWN) for word in own.values("--config-env"))
    return dict([*pairs, *hidden])


def _alias_or_unknown(name: str, words: Sequence[Word], own: Arguments, report: Report) -> None:
    asked = git_of(report)
    settings = (asked and asked.settings) or {}
    key, given = f"alias.{name.lower()}", _settings_given(own)
    alias = given.get(key) or settings.get(key)
    if alias is None or alias.split()[:1] == [name]:
        report.runs = True
        if _SUBCOMMAND.fullmatch(name):  # unlike the address in `trufflehog git file://.`
            _record("opaque", [name], Arguments(operands=list(words)), report)
        return
    arguments = shlex.join(word.text for word in words)
    if alias.startswith("!"):
        report.runs = True
        report.scripts.append(f"cd {shlex.quote(working_tree(report))}; {alias[1:]} {arguments}")
        return
    options = [word for pair in given.items() for word in ("-c", "=".join(pair))]
    start = shlex.join(["git", "-C", report.invocation.place.cwd, *options])
    report.scripts.append(f"{start} {alias} {arguments}")


def _record(action: TargetAction, verbs: list[str], arguments: Arguments, report: Report) -> None:
    """A target that is named as the table would name it."""
    plain = list(filter(_PLAIN_NAME.fullmatch, arguments.texts[:_MOST_SUBJECTS]))
    named = filter(_PLAIN_NAME.fullmatch, arguments.texts[:2])
    report.named(action, "git", *verbs, *named, local=True, subjects=plain)


def _selection(
    verb: SelectionVerb, paths: Sequence[Word], report: Report, name: str = ""
) -> Selection | None:
    place, arguments = report.invocation.place, report.arguments
    if place.host:
        return None
    forms = _SHORT_FORMS.get(verb, {}).items()
    options = tuple(short for long, short in forms if arguments.has(long, short))
    pathspecs = None if arguments.has(_FROM_FILE) else _as_git_gets_them(paths, report)
    return Selection(verb, shown(place.cwd), pathspecs, options, name)


def _as_git_gets_them(paths: Sequence[Word], report: Report) -> tuple[str, ...] | None:
    if any(UNKNOWN in word.text or VAGUE in word.text for word in paths):
        return None
    expanded = (pathspec for word in paths for pathspec in _expanded(word, report))
    pathspecs = tuple(islice(expanded, _MOST_PATHSPECS + 1))
    return pathspecs if len(pathspecs) <= _MOST_PATHSPECS else None


def _expanded(word: Word, report: Report) -> list[str]:
    """The shell expands a glob that isn't quoted. Git's own reaches into every folder."""
    if not (report.workspace.on_disk and globs.is_pattern(word.text)) or _is_quoted(word):
        return [word.text]
    glob = report.invocation.place.path(word.text.replace("**", "*"))
    found = (path for path in globs.find(glob) if globs.reaches(glob, path))
    return literal(islice(found, _MOST_PATHSPECS + 1)) or [word.text]


def _is_quoted(word: Word) -> bool:
    typed = word.span.source.code[word.span.start : word.span.end] if word.span else b"'"
    return typed.endswith((b"'", b'"')) or b"\\" in typed


def _add(arguments: Arguments, report: Report) -> None:
    if not arguments.has("-n"):
        with report.marking(selection=_selection("add", arguments.operands, report)):
            _record("record", report.operation.split()[1:], arguments, report)


def _commit(arguments: Arguments, report: Report) -> None:
    amends = arguments.has("--amend")
    report.operation += " --amend" if amends else ""
    messages = [word.text for word in arguments.values("-m", "--message")]
    if arguments.value("-F", "--file") == "-":
        messages.append(report.invocation.stdin or "")
    subject = as_name(mask_secrets("".join(messages[:1]).strip().partition("\n")[0]))
    with report.marking(selection=_selection("commit", arguments.operands, report, subject)):
        _record("rewrite" if amends else "record", ["commit"], arguments, report)


def _stash(arguments: Arguments, report: Report) -> None:
    verbs = [text for text in arguments.texts[: arguments.separator][:1] if text in _STASH_VERBS]
    rest = Arguments(operands=arguments.operands[len(verbs) :])
    report.operation = " ".join(["git stash", *verbs])
    which = re.sub(r"^stash@\{(\d+)\}$", r"\1", as_name((*rest.texts, "0")[0]))
    match verbs:
        case ["drop" | "clear" as verb]:
            selection = _selection("drop", (), report, which if verb == "drop" else "*")
        case ["pop" | "apply"]:
            selection = _selection("unstash", (), report, which)
        case [] | ["push" | "save"]:
            selection = _selection("stash", () if verbs == ["save"] else rest.operands, report)
        case _:
            selection = None
    action: TargetAction = "discard" if verbs in (["drop"], ["clear"]) else "record"
    with report.marking(selection=selection):
        _record(action, ["stash", *verbs], rest, report)


def _checkout(arguments: Arguments, report: Report) -> None:
    operands = arguments.operands
    paths: list[Word] = []
    if arguments.has(_FROM_FILE):
        paths = [Word(working_tree(report) + VAGUE)]
    elif arguments.separator is not None:
        paths = operands[arguments.separator :]
    elif arguments.has("--ours", "--theirs"):
        paths = operands
    elif operands and not arguments.has("-b", "-B", "--orphan", "-t", "--track"):
        paths = operands if names_files(operands[0].text, report) else operands[1:]
    if arguments.has("-p", "--patch") and not paths:
        paths = [Word(working_tree(report))]
    if paths:
        discard(paths, report, "".join(word.text for word in operands[:1] if word not in paths))
    else:
        _switch(arguments, report)


def names_files(operand: str, report: Report) -> bool:
    """Whether `git checkout X` means a file and not a branch."""
    is_like_file = _LOOKS_LIKE_FILE.fullmatch(operand) and not re.search(r"\d\.x$", operand)
    if not (is_like_file or report.exists(operand)):
        return False
    asked = git_of(report)
    return not (asked and (asked.commit_id(operand) or asked.commit_id(f"origin/{operand}")))


def _switch(arguments: Arguments, report: Report) -> None:
    if arguments.has("-f", "--force", "--discard-changes"):
        discard([Word(working_tree(report))], report, "".join(arguments.texts[:1]))
    verb, subjects = report.operation.split(), arguments.texts[:1]
    if made := arguments.value(*_MAKES_BRANCH, *_RESETS_BRANCH):
        subjects = [made, *subjects]
    action: TargetAction = "record"
    if arguments.has(*_RESETS_BRANCH) and _moves_a_branch(subjects, report):
        action = "rewrite"
        report.operation += " -B" if arguments.has("-B") else " -C"
    report.named(action, *verb, *subjects[:1], local=True, subjects=subjects)


def _moves_a_branch(subjects: list[str], report: Report) -> bool:
    """`-C` only creates a branch that isn't there yet."""
    asked = git_of(report)
    if asked is None or not subjects:
        return len(subjects) > 1
    return UNKNOWN in subjects[0] or asked.refs(f"refs/heads/{subjects[0]}") != set()


def _restore(arguments: Arguments, report: Report) -> None:
    source = arguments.value("-s", "--source") or ""
    if arguments.has("--staged", "-S") and not arguments.has("--worktree", "-W"):
        report.operation = "git restore --staged"
        _unstage("restore", arguments.operands, report)
    elif arguments.has(_FROM_FILE):
        discard([Word(working_tree(report) + VAGUE)], report, source)
    else:
        discard(arguments.operands or [Word(".")], report, source)


def _unstage(verb: str, paths: Sequence[Word], report: Report) -> None:
    with report.marking(selection=_selection("unstage", paths, report)):
        report.named("record", "git", verb, local=True)


def _reset(arguments: Arguments, report: Report) -> None:
    revision, paths = _revision_and_paths(arguments)
    moves = revision not in _LAST_COMMIT and not paths
    is_hard = arguments.has("--hard") or (arguments.has("--merge") and not _has_conflict(report))
    if is_hard:
        report.operation = "git reset --hard" if arguments.has("--hard") else "git reset --merge"
        discard([Word(working_tree(report))], report, revision)
    unstages = not (is_hard or arguments.has("--soft", "--keep"))
    with report.marking(selection=_selection("unstage", paths, report) if unstages else None):
        if moves:
            report.named("rewrite", "git", "reset", local=True, subjects=[revision])
        elif not is_hard:
            report.named("record", "git", "reset", local=True)


def _has_conflict(report: Report) -> bool:
    """Then `reset --merge` gives up a merge. Otherwise it drops what is staged."""
    asked = git_of(report)
    return asked is None or bool(asked.run("ls-files", "--unmerged"))


def _revision_and_paths(arguments: Arguments) -> tuple[str, list[Word]]:
    first = "".join(arguments.texts[: arguments.separator][:1])
    has_mode = arguments.has("--hard", "--soft", "--mixed", "--keep", "--merge")
    if first and (has_mode or _REVISION.fullmatch(first)):
        return first, arguments.operands[1:]
    return "HEAD", arguments.operands


def _read_tree(arguments: Arguments, report: Report) -> None:
    if arguments.has("--reset") and arguments.has("-u"):
        discard([Word(working_tree(report))], report, "".join(arguments.texts[:1]))
    elif not arguments.has("-n"):
        _record("record", ["read-tree"], arguments, report)


def _checkout_index(arguments: Arguments, report: Report) -> None:
    if prefix := arguments.value("--prefix"):
        report.within(prefix, "write")
    else:
        discard(arguments.operands or [Word(".")], report)


def _clean(arguments: Arguments, report: Report) -> None:
    if arguments.has("-n"):
        return
    states: tuple[FileState, ...] = ("untracked",)
    if arguments.has("-x", "-X"):
        states = ("untracked", "ignored") if arguments.has("-x") else ("ignored",)
    selection = _selection("clean", arguments.operands, report)
    if selection and selection.pathspecs is not None:
        selection = replace(selection, options=_clean_options(arguments, report))
    else:
        selection = None
    paths = _cleaned_whole(selection, report) or [Word(".")]
    with report.marking(selection=selection):
        _reach(paths, "discard", states, report)


def _clean_options(arguments: Arguments, report: Report) -> tuple[str, ...]:
    options = [name for name in ("-d", "-x", "-X") if arguments.has(name)]
    options += [f"--exclude={word.text}" for word in arguments.values("-e", "--exclude")]
    typed = (text for text in report.invocation.argv if re.fullmatch(r"-[a-zA-Z]+|--force", text))
    if sum(text.count("f") for text in typed) > 1:  # it then removes nested repositories too
        options.append("-ff")
    return tuple(options)


def _cleaned_whole(selection: Selection | None, report: Report) -> list[Word]:
    """Asked to remove one file in an ignored folder, git removes the folder."""
    operands, asked = report.arguments.operands, git_of(report)
    if not (asked and selection and selection.pathspecs):
        return operands
    cleaned = set(asked.would_clean(selection.options, selection.pathspecs) or ())
    return [_with_folder_around(word, cleaned, report) for word in operands]


def _with_folder_around(pathspec: Word, cleaned: set[str], report: Report) -> Word:
    path = PurePosixPath(report.invocation.place.path(_as_glob(pathspec, report)))
    return next((Word(str(folder)) for folder in path.parents if str(folder) in cleaned), pathspec)


def _rm(arguments: Arguments, report: Report) -> None:
    if arguments.has("-n"):
        return
    if arguments.has("--cached"):
        report.operation = "git rm --cached"
        _unstage("rm", arguments.operands, report)
    elif arguments.has(_FROM_FILE):
        _reach([Word(working_tree(report) + VAGUE)], "delete", _TRACKED, report)
    else:
        _reach(arguments.operands, "delete", _TRACKED, report)


def _mv(arguments: Arguments, report: Report) -> None:
    if not arguments.has("-n"):
        files.move(report)


def _push(arguments: Arguments, report: Report) -> None:
    if arguments.has("-n"):
        return
    push = _push_as_typed(arguments, report)
    report.operation += " --force" if push.forced else " --delete" if push.deletes else ""
    report.named(
        "rewrite" if push.forced else "publish",
        *("git", "push", next(iter(arguments.texts), "origin")),
        destroys=push.forced or push.deletes,
        push=push,
    )


def _push_as_typed(arguments: Arguments, report: Report) -> Push:
    """An empty remote is git's own choice. Its branches and tags are filled in from `refspecs`."""
    remote, *refs = arguments.texts or [arguments.value("--repo") or ""]
    refspecs, place = _refspecs(refs, arguments), report.invocation.place
    forces = arguments.has("-f", "--force", "--force-with-lease", "--mirror")
    follows = (("push.followTags", "true"),) if arguments.has("--follow-tags") else ()
    return Push(
        remote=None if UNKNOWN in remote else as_name(remote),
        tags=("*",) if arguments.has("--tags", "--mirror") else (),
        forced=forces or any(refspec.startswith("+") for refspec in refspecs),
        deletes=arguments.has("--prune") or any(map(_DELETING_REFSPEC.match, refspecs)),
        all_branches=arguments.has("--all", "--branches", "--mirror"),
        folder="" if place.host else shown(place.cwd),
        refspecs=refspecs,
        settings=_steering_settings(report.invocation) + follows,
    )


def _refspecs(refs: list[str], arguments: Arguments) -> tuple[str, ...]:
    if refs[:1] == ["tag"]:
        refs = [f"refs/tags/{name}" for name in refs[1:]]
    source = ":" if arguments.has("-d", "--delete") else ""
    return tuple(source + _SHORT_REF.sub("refs/", as_name(ref)) for ref in refs)


def _steering_settings(invocation: Invocation) -> tuple[tuple[str, str], ...]:
    given = _settings_given(without_own_options(invocation)[1]).items()
    return tuple((as_name(key), as_name(value)) for key, value in given if _steers_pushes(key))


def _config(arguments: Arguments, report: Report) -> None:
    operands = arguments.texts
    reads = any(name.startswith("--get") for name in arguments.options)
    changes = len(operands) > 1 or operands == ["edit"] or arguments.has(*_CONFIG_CHANGES)
    if reads or operands[:1] in (["get"], ["list"]) or not changes:
        return
    keys = filter(_steers_pushes, map(as_name, operands[:-1] or operands))
    with report.marking(subjects=tuple(keys)):
        report.file(_config_file(arguments, report), "edit")


def _config_file(arguments: Arguments, report: Report) -> str:
    if arguments.has("--global"):
        return f"{report.workspace.home}/.gitconfig"
    if arguments.has("--system"):
        return "/etc/gitconfig"
    return arguments.value("-f", "--file") or f"{working_tree(report)}/.git/config"


def _clone(arguments: Arguments, report: Report) -> None:
    if operands := arguments.texts:
        report.file(operands[1] if len(operands) > 1 else clone_folder(operands[0]), "write")


def _init(arguments: Arguments, report: Report) -> None:
    folder = report.invocation.place.inside(next(iter(arguments.texts), "."))
    there = replace(report, invocation=replace(report.invocation, place=folder))
    there.named("record", "git", "init", local=True)


def _apply(arguments: Arguments, report: Report) -> None:
    if arguments.has("--apply") or not arguments.has("--check", "--stat", "--numstat", "--summary"):
        files.apply_diff(report)


def _reach(
    paths: Sequence[Word], action: TargetAction, only: tuple[FileState, ...], report: Report
) -> None:
    included = [word for word in paths if not _EXCLUDES.match(word.text)]
    marker = VAGUE if len(included) < len(paths) else ""
    if marker and not included:
        included = [Word(".")]
    with report.marking(only=only):
        report.files((_as_glob(word, report) + marker for word in included), action)


def _as_glob(pathspec: Word, report: Report) -> str:
    path = pathspec.text
    if path.startswith(":/"):
        path = posixpath.join(working_tree(report), path[2:])
    elif path.startswith(":"):
        return working_tree(report) + VAGUE
    folder, name = posixpath.split(path)
    is_gits_own = _is_quoted(pathspec) or not folder
    return posixpath.join(folder, "**", name) if is_gits_own and name.startswith("*.") else path


_READERS: Mapping[str, Callable[[Arguments, Report], None]] = {
    "add": _add,
    "apply": _apply,
    "checkout": _checkout,
    "checkout-index": _checkout_index,
    "clean": _clean,
    "clone": _clone,
    "commit": _commit,
    "config": _config,
    "init": _init,
    "mv": _mv,
    "push": _push,
    "read-tree": _read_tree,
    "reset": _reset,
    "restore": _restore,
    "rm": _rm,
    "stash": _stash,
    "switch": _switch,
}

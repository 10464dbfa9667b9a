"""Copying, moving, linking, archiving and the other file utilities."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from compass.model.patch import edits_of_patch
from compass.shell.changes import Report
from compass.shell.model import UNKNOWN, VAGUE, Word, split_arguments
from compass.shell.printing import read_find

_DIFF_HEADER = re.compile(r"^--- (\S++).*\n\+\+\+ (\S+)", re.MULTILINE)

_TAR_VALUES = ("-f", "--file", "-C", "--directory", "-T", "--files-from", "-X", "-I", "--exclude")
_SUFFIXES = {"gzip": ".gz", "pigz": ".gz", "bzip2": ".bz2", "xz": ".xz", "zstd": ".zst"}


def copy(report: Report) -> None:
    keeps = report.arguments.has("-n", "--no-clobber")
    for source, destination in _pairs(report):
        report.file(destination, "edit" if keeps else "write", source=source)


def move(report: Report) -> None:
    for source, destination in _pairs(report):
        report.file(source, "move")
        report.file(destination, "write", source=source)


def link(report: Report) -> None:
    operands = report.arguments.texts
    if len(operands) == 1:
        report.file(posixpath.basename(operands[0].rstrip("/")), "write")
    for _, destination in _pairs(report):
        report.file(destination, "write")


def tee(report: Report) -> None:
    for path in report.arguments.texts:
        if report.arguments.has("-a", "--append"):
            report.file(path, "edit")
        else:
            report.file(path, "write", content=report.invocation.stdin)


def dd(report: Report) -> None:
    outputs = [text for text in report.arguments.texts if text.startswith("of=")]
    for output in outputs:
        report.file(re.sub("^~(?=/)", lambda _: report.workspace.home, output[3:]), "write")


def find(report: Report) -> None:
    search = read_find(report.invocation.words[1:])
    report.files(search.outputs, "write")
    if search.deletes:
        report.operation = "find -delete"
        report.files(search.patterns, "delete")


def attributes(report: Report) -> None:
    """chmod and chown. In `chmod -x file` the mode looks like an option."""
    arguments = report.arguments
    mode_is_option = arguments.has("-x", "-w", "-r", "--reference")
    report.files(arguments.texts[0 if mode_is_option else 1 :], "edit")


def patch(report: Report) -> None:
    if operands := report.arguments.texts:
        report.file(operands[0], "edit")
    else:
        apply_diff(report)


def apply_patch(report: Report) -> None:
    """An agent's own kind of patch, sent as an argument or on standard input."""
    edits = edits_of_patch("\n".join([*report.arguments.texts, report.invocation.stdin or ""]))
    for edit in edits:
        if edit.moved_to:
            report.file(edit.path, "move")
            report.file(edit.moved_to, "write")
            continue
        known = len(report.changes)
        report.file(edit.path, edit.kind if edit.kind in ("write", "delete") else "edit")
        report.changes[known:] = [
            replace(change, replacements=edit.replacements) for change in report.changes[known:]
        ]
    if not edits:
        report.within(".", "edit")


def apply_diff(report: Report) -> None:
    """The files that a diff on standard input names, or else the working folder."""
    headers = _DIFF_HEADER.findall(report.invocation.stdin or "")
    for old, new in headers:
        path = re.sub("^[ab]/", "", old if new == "/dev/null" else new)
        report.file(path, "delete" if new == "/dev/null" else "edit")
    if not headers:
        report.within(".", "edit")


def inside(folder: str, source: str) -> str:
    """Where `source` lands when it is put into `folder`."""
    name = posixpath.basename(source.rstrip("/"))
    if name in (".", "..", "", VAGUE):
        return folder + VAGUE
    # A pattern stands for the files that come in, not for those already there.
    return posixpath.join(folder, name) + (VAGUE if "*" in name else "")


def _goes_inside(sources: list[str], destination: str, report: Report) -> bool:
    if report.arguments.has("-T", "--no-target-directory"):
        return False
    is_several = len(sources) > 1 or "*" in sources[0] or sources[0].endswith("/.")
    return is_several or report.is_folder(destination)


def _pairs(report: Report) -> list[tuple[str, str]]:
    """Each source with the path that it ends up at."""
    arguments = report.arguments
    sources = arguments.texts
    if folder := arguments.value("-t", "--target-directory"):
        return [(source, inside(folder, source)) for source in sources]
    if len(sources) < 2:
        return [(UNKNOWN, UNKNOWN)] if sources == [UNKNOWN] else []
    destination = sources.pop()
    if "*" in destination and len(sources) == 1:  # as in `find -exec mv {} {}.bak`
        return [(sources[0], destination + VAGUE)]
    if _goes_inside(sources, destination, report):
        return [(source, inside(destination, source)) for source in sources]
    return [(sources[0], destination)]


def tar(report: Report) -> None:
    words = _with_dashes(report.invocation.words[1:])
    arguments = split_arguments(words, _TAR_VALUES)
    archive = arguments.value("-f", "--file") or "-"
    members = list(_tar_members(words, arguments.operands))
    if arguments.has("-x", "--extract", "--get"):
        if not arguments.has("-O", "--to-stdout"):
            for folder in dict(members or [(".", "")]):
                report.within(folder, "write")
    elif arguments.has("-c", "--create"):
        report.file(archive, "write")
    elif arguments.has("-r", "-u", "-A", "--append", "--update", "--delete"):
        report.file(archive, "edit")
    if arguments.has("--remove-files"):
        report.files((posixpath.join(*member) for member in members if member[1]), "move")


def _with_dashes(words: Sequence[Word]) -> Sequence[Word]:
    """In `tar cfC a.tar src`, the values follow in the order of their letters."""
    if not words or words[0].text.startswith("-"):
        return words
    options, rest = [], list(words[1:])
    for letter in words[0].text:
        options.append(Word(f"-{letter}"))
        if f"-{letter}" in _TAR_VALUES and rest:
            options.append(rest.pop(0))
    return [*options, *rest]


def _tar_members(words: Sequence[Word], operands: Sequence[Word]) -> Iterator[tuple[str, str]]:
    """Each with its folder: a `-C` holds for those after it, and starts from the one before."""
    folder, named = ".", set(map(id, operands))
    for are_members, group in groupby(words, lambda word: id(word) in named):
        if are_members:
            yield from ((folder, word.text) for word in group)
            continue
        options = split_arguments(list(group), _TAR_VALUES)
        if steps := options.values("-C", "--directory"):
            folder = posixpath.join(folder, *(word.text for word in steps))
            yield folder, ""
        if options.has("-T", "--files-from"):
            yield folder, UNKNOWN


def pack(report: Report) -> None:
    """`zip -m` and `7z a -sdel`, which remove what they have packed."""
    is_zip = report.invocation.program == "zip"
    archive, *sources = report.arguments.texts[0 if is_zip else 1 :] or [""]
    report.file(archive, "edit")
    report.files(sources or [UNKNOWN], "move")


def unzip(report: Report) -> None:
    report.within(report.arguments.value("-d") or ".", "write")


def compress(report: Report) -> None:
    """gzip and its kin replace each file with its packed or unpacked twin."""
    arguments, program = report.arguments, report.invocation.program
    unpacks = program not in _SUFFIXES or arguments.has("-d", "--decompress")
    keeps = "zstd" in program or arguments.has("-k", "--keep")
    for path in arguments.texts:
        if not keeps:
            report.file(path, "move")
        report.file(path.rpartition(".")[0] if unpacks else path + _SUFFIXES[program], "write")

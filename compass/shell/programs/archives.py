"""Archivers and compressors."""

from compass.shell.arguments import split_arguments
from compass.shell.changes import Report

_TAR_VALUES = ("-f", "--file", "-C", "--directory", "-T", "-X", "-I", "--exclude")
_SUFFIXES = {"gzip": ".gz", "pigz": ".gz", "bzip2": ".bz2", "xz": ".xz", "zstd": ".zst"}


def tar(report: Report) -> None:
    words = list(report.invocation.words[1:])
    if words and not words[0].text.startswith("-"):  # `tar czf`, with no dash
        words[0] = words[0].with_text("-" + words[0].text)
    arguments = split_arguments(words, _TAR_VALUES)
    archive = arguments.value("-f", "--file") or "-"
    if arguments.has("-x", "--extract", "--get"):
        if not arguments.has("-O", "--to-stdout"):
            report.within(arguments.value("-C", "--directory") or ".", "write")
    elif arguments.has("-c", "--create"):
        report.file(archive, "write")
    elif arguments.has("-r", "-u", "-A", "--append", "--update", "--delete"):
        report.file(archive, "edit")
    if arguments.has("--remove-files"):
        report.files(arguments.texts, "move")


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

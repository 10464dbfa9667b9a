"""What make and just would run. Each answer is that of GNU Make 4.3 or just 1.48, or unknown."""

import pytest

from compass.shell.justfile import Justfile
from compass.shell.makefile import MakeFiles, make_lines
from compass.shell.model import UNKNOWN

REMOVE = "reset:\n\trm $(D)\n"
CHAIN = "ifeq ($(shell id),a)\nD=a\nelse ifeq ($(shell id),b)\nD=b\nelse\nD=c\nendif\n"


@pytest.mark.parametrize(
    ("text", "words", "lines"),
    [
        (f"D = data\nreset: D = cache\n{REMOVE}", "reset", ["rm cache"]),
        (f"D = cache\nall: D := data\nall: reset\n{REMOVE}", "all", ["rm data"]),
        (f"D = data\na: D = cache\na:\n\trm $(D)\n{REMOVE}", "a reset", ["rm cache", "rm data"]),
        (f"a: D = cache\nD = data\n{REMOVE}", "", ["rm data"]),
        (".RECIPEPREFIX = >\nreset:\n> rm data\n", "reset", ["rm data"]),
        ("D := data # why\nreset:\n\trm $(D)/x\n", "reset", ["rm data /x"]),
        (f"override D = data\n{REMOVE}", "reset D=tmp", ["rm data"]),
        (f"ifndef D\nD = data\nendif\n{REMOVE}", "reset", ["rm data"]),
        (f"ifeq ($(shell id),a)\nD=data\nelse\nD=tmp\nendif\n{REMOVE}", "", ["rm data", "rm tmp"]),
        (f"ifeq ($(E),a)\nD=data\nelse\nD=tmp\nendif\n{REMOVE}", "", ["rm tmp"]),
        (f"ifdef E\nD=data\nendif\n{REMOVE}", "", [f"rm {UNKNOWN}"]),
        (f"{CHAIN}{REMOVE}", "", ["rm a", "rm b", "rm c"]),
        (f"include a.mk\nifdef E\nD=a\nelse\nD=b\nendif\n{REMOVE}", "", ["rm a", "rm b"]),
        ("ifdef E\nQ=@\nendif\na:\n\t$(Q)rm a\n\t$(BIN)/x\n", "", ["rm a", f"{UNKNOWN}/x"]),
        (f"ifeq ($(E),a)\nD=data\nelse\nD=tmp\nendif\n{REMOVE}", "E=b", ["rm tmp"]),
        (f"ifdef E\n\tD=a\n\tendif\nD=b\n{REMOVE}", "", ["rm b"]),
        (f"ifdef E\nD=a\nelse# E\nD=b\nendif# E\n{REMOVE}", "", ["rm b"]),
        (f"ifdef E\nexport define H\nendif\nendef\nD=a\nendif\nD?=b\n{REMOVE}", "", ["rm b"]),
        (f'D=a\nifeq "$(E)" "1"\nD=b\nendif\n{REMOVE}', "", ["rm a"]),
        (f"D=a\nifneq ($(filter 1 true,$(E)),)\nD=b\nendif\n{REMOVE}", "", ["rm a"]),
        (f"D=a\nifneq ($(filter 1 true,$(E)),)\nD=b\nendif\n{REMOVE}", "E=true", ["rm b"]),
        (f"D=$(if $(E),a,b)\n{REMOVE}", "", ["rm b"]),
        (f"D=$(if $(shell id),a,b)\n{REMOVE}", "", [f"rm {UNKNOWN}"]),
        (f"D=$(wildcard notes/* gone)\n{REMOVE}", "", [f"rm notes/* {UNKNOWN}"]),
        (f"D=a\nifeq (,$(wildcard notes/*))\nD=b\nendif\n{REMOVE}", "", ["rm a"]),
        (f"D=a\nifeq (,$(wildcard gone))\nD=b\nendif\n{REMOVE}", "", ["rm b", "rm a"]),
        ("a:\nifdef E\n\t@rm a\nendif\n\tls\n", "", ["ls", "exit\nrm a"]),
        ("%:\n\trm $@\n", "data", [UNKNOWN, "rm data"]),
        ("a: b\n%:\n\trm $@\nb:\n\tls\n", "a", ["ls"]),
    ],
)
def test_make(text, words, lines):
    settings = dict(word.split("=") for word in words.split() if "=" in word)
    goals = [word for word in words.split() if "=" not in word]
    unreadable = MakeFiles(
        lambda _: None, lambda _: None, lambda name: name == "notes/*", lambda: None
    )
    assert [line.code for line in make_lines(text, goals, {}, settings, unreadable)] == lines


@pytest.mark.parametrize(
    ("text", "words", "lines"),
    [
        ("reset:\n  rm {{d}}\nd := e / 'x'\ne := 'data'\n", "", ["rm data/x"]),
        ("d := 'tmp'\ne := d + '/x'\nreset:\n  rm {{e}}\n", "d=data reset", ["rm data/x"]),
        ("d := e\ne := d\nreset:\n  rm {{d}}\n", "", [f"rm {UNKNOWN}"]),
        ("[unix]\nreset:\n  rm data\n[windows]\nreset:\n  del data\n", "reset", ["rm data"]),
        ("a:\n  rm a\n[private, default]\nb:\n  rm b\n", "", ["rm b"]),
        ("", "", [UNKNOWN]),
        ("a:\n  rm {{justfile_directory()}}/data\n", "", ["rm /shop/data"]),
        ("d := env_var_or_default('D', 'data')\na:\n  rm {{d}}\n", "", ["rm data"]),
        ("a:\n  rm {{env('SET', 'data')}}\n", "", [f"rm {UNKNOWN}"]),
        ("set dotenv-load\na:\n  rm {{env('D', 'data')}}\n", "", [f"rm {UNKNOWN}"]),
    ],
)
def test_just(text, words, lines):
    assert [
        line for _, line, _ in Justfile(text, "/shop", {"SET"}, lambda: None).run(words.split())
    ] == lines


def test_a_long_chain_of_variables_ends():
    chain = "".join(f"v{number} := v{number + 1}\n" for number in range(5000))
    assert [
        line for _, line, _ in Justfile(chain + "a:\n  rm {{v0}}\n", "/", (), lambda: None).run([])
    ] == [f"rm {UNKNOWN}"]

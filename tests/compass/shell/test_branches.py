"""Which branches of a script count. Each answer is that of bash or GNU Make."""

import pytest

from compass.context import open_context
from tests.support.effects import effect, rows, summary

# `§` deletes the user's notes. Each script is run with the argument `-v`.
MAY_RUN = """
n=0; for f in src/*; do ((n++)); done; if [ $n -eq 0 ]; then exit; fi; §
n=0; for f in src/*; do ((n+=1)); done; [ "$n" -gt 0 ] && §
n=0; for f in src/*; do let n++; done; m=$n; [ "$m" -gt 0 ] && §
n=0; echo $((++n)); (( n > 0 )) && §
i=0; for ((i = 0; i < 2; i++)); do :; done; [ $i = 2 ] && §
first=1; for ((;;)); do [ $first = 0 ] && §; first=0; done
first=1; for f in *; do if [ $first = 0 ]; then §; fi; first=0; done
h=1; while read l; do if [ $h = 1 ]; then h=0; continue; fi; §; done < list
a=0; b=0; while read l; do [ $b = 1 ] && §; b=$a; a=1; done < list
ok=0; for x in a b; do lint && continue; ok=1; done; [ $ok = 0 ] && §
ok=0; f() { lint && return; ok=1; }; f; [ $ok = 0 ] && §
f() { for x in a; do lint && break; return 1; done; return 0; }; f && §
MODE=wipe; f() { local MODE=keep; }; f; [ "$MODE" = wipe ] && §
A=1; f() { local A; [ -z "$A" ] && §; }; f
A=1; unset A; [ -z "$A" ] && §
A=; printf -v A %s x; [ -n "$A" ] && §
A=; mapfile -t A < list; [ -n "$A" ] && §
a[0]=1; [ -n "$a" ] && §
declare "$(lint)=1"; [ -n "$a" ] && §
SET=${SET:-0}; [ "$SET" = 1 ] && §
: "${A:=$(lint)}"; [ -n "$A" ] && §
. ~/rc; : "${A:=0}"; [ "$A" = 1 ] && §
: "${D:=notes}"; rm -rf "$D"
echo a | exit 0; §
is_ci() { [ -n "$CI" ]; }; is_ci || §
f() { lint && return 0; false; }; f && §
while getopts wv o; do case $o in v) § ;; esac; done
[[ $1 =~ ^(-v|--verbose)$ ]] && §
[[ $1 =~ ^-. ]] && §
[ "$1" = a -o "$1" = -v ] && §
(( $# )) && §
[[ -v SET ]] && §
[ -d src ] && §
[ -f missing ] && §
rm list; [ -f list ] || §
sh drop.sh; [ -f list ] || §
for x in a b; do [ -f list ] || §; rm list; done
§; for d in */; do cd "$d"; done
"""
RULED_OUT = """
: "${PUSH:=0}"; [ "$PUSH" = 1 ] && §
is_ci() { [ -n "$CI" ]; }; if is_ci; then §; fi
is_ci() { if [ -n "$CI" ]; then return 0; else return 1; fi; }; is_ci && §
RESET=0; if (( RESET )); then §; fi
(( $# > 1 )) && §
[[ "$*" == *--reset* ]] && §
[[ "${1:-}" =~ ^(reset|nuke)$ ]] && §
[ -n "$CI" -a -n "$SET" ] && §
lint && [ -n "$CI" ] && §
[[ -v CI ]] && §
W=0; while getopts wv o; do case $o in w) W=1 ;; v) V=1 ;; esac; done; [ $W = 1 ] && §
for a; do case $a in --wipe) wipe=1 ;; esac; done; [ -n "$wipe" ] && §
W=0; for f in src/*; do echo "$f"; done; [ $W = 1 ] && §
[ -d src ] || §
if true; then :; elif §; then :; fi
"""
RECIPES = [
    ("make -v", "a:\n\t§\n", False),
    ("make --recon", "a:\n\t§\n", False),
    ("make --question", "a:\n\t§\n", False),
    ("make", 'a:\n\t[ -n "$(WIPE)" ] && §\n', False),
    ("make WIPE=1", 'a:\n\t[ -n "$(WIPE)" ] && §\n', True),
    ("make", 'a:\n\t[ -n "$(SET)" ] && §\n', True),
    ("make", "a:\nifeq (,$(wildcard list))\n\t§\nendif\n", False),
    ("make", "a:\n\trm -rf $(wildcard notes*)\n", True),
    ("make", "ROOT := $(shell pwd)\na:\n\trm -rf $(ROOT)/notes\n", True),
    ("make", "a: notes\nnotes:\n\t§\n", False),
    ("make", "a: notes\nnotes: | missing\n\t§\n", False),
    ("make", "a: notes\nnotes: missing\n\t§\n", True),
    ("make", "a: notes\nnotes::\n\t§\n", True),
    ("make notes", ".PHONY: $(MAKECMDGOALS)\nnotes:\n\t§\n", True),
    ("make notes", ".PHONY: $(shell ls)\nnotes:\n\t§\n", True),
    ("just", "a:\n  §\n", True),
    ("bash < a.sh", "§", True),
]


@pytest.fixture
def workspace(sandbox):
    sandbox.commit({"src/app.py": "a = 1\n", "list": "a\nb\n", "drop.sh": "rm list"})
    sandbox.write({"notes/idea.txt": "text\n"})
    return open_context({**sandbox.env, "SET": "1"}, sandbox.project).workspace


def write(sandbox, text):
    names = ["a.sh", "Makefile", "JUSTFILE"]
    sandbox.write(dict.fromkeys(names, text.replace("§", "rm -rf notes")))


def test_a_branch_that_may_run_counts(sandbox, workspace):
    for script in rows(MAY_RUN):
        write(sandbox, script)
        assert "delete notes" in summary("bash a.sh -v", workspace), script


def test_a_branch_that_is_ruled_out_is_left_to_the_check_afterwards(sandbox, workspace):
    for script in rows(RULED_OUT):
        write(sandbox, script)
        found = effect("bash a.sh -v", workspace)
        assert (found.targets, found.may_write_more) == ((), True), script


def test_the_branches_of_a_recipe(sandbox, workspace):
    for command, text, runs in RECIPES:
        write(sandbox, text)
        assert ("delete notes" in summary(command, workspace)) == runs, (command, text)


@pytest.mark.parametrize(
    ("command", "text", "writes_nothing"),
    [
        ("sh a.sh", 'if [ -n "$CI" ]; then pytest -x; else pytest; fi', True),
        ("sh a.sh", '[ "$1" = -h ] && { echo usage; exit; }; pytest', True),
        ("sh a.sh", 'if [ -n "$CI" ]; then python fix.py; fi; pytest', False),
        ("sh a.sh", "OK=0; trap '[ $OK = 1 ] && §' EXIT; OK=1", False),
        ("make", "a:\nifdef CI\n\tpytest -x\nendif\n\tpytest\n", True),
        ("make", "a:\nifdef CI\n\t§\nendif\n\tpytest\n", False),
        ("make", "a: notes\n\tpytest\nnotes:\n\t§\n", False),
    ],
)
def test_a_test_run_stays_plain_unless_a_branch_writes(
    sandbox, workspace, command, text, writes_nothing
):
    write(sandbox, text)
    for _ in range(2):  # the second answer is the one that was kept
        assert effect(command, workspace).writes_nothing == writes_nothing


@pytest.mark.parametrize(
    ("command", "text"), [("sh a.sh", "§"), ("make", "a:\n\t§\n"), ("just", "a:\n  §\n")]
)
def test_past_the_time_limit_a_script_is_an_ordinary_run(
    sandbox, workspace, monkeypatch, command, text
):
    write(sandbox, text)
    with monkeypatch.context() as patch:
        patch.setattr("compass.shell.project_scripts.MAX_SCRIPT_SECONDS", -1)
        found = effect(command, workspace)
        assert (found.kind, found.may_write_more, found.over_limit) == ("run", True, "")
        assert summary(f"{command}; [ -f a ] || rm list", workspace) == "destroy: delete list"
    assert summary(command, workspace) == "destroy: delete notes"

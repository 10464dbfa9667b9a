"""Seeded random work by two sessions and the user, with kills. Nothing may be lost."""

import os
import random
import shlex
from collections import defaultdict
from dataclasses import dataclass

import pytest

from compass.model.turn import CAUSE_NOTES
from tests.support.turns import WorkingAgent, kill_first_worker, run_until_killed, tree

pytestmark = pytest.mark.processes

NAMES = ["a.txt", "b b.txt", ".env", "src/c.py", "src/d.py", "src/deep/e.py", "data/f", "data/g"]
COMMANDS = [
    "mkdir -p {folder} && echo {text} >> {one}",
    "rm -f {one}",
    "rm -rf {folder}/deep data",
    "mkdir -p {folder} && if [ -f {other} ]; then cp -p {other} {one}.bak; fi",
    "if [ -f {one} ]; then mv {one} {one}.moved; fi",
    "if [ -f {one} ]; then sed -i s/^/{text}/ {one}; fi",
    "if [ -f {one} ]; then chmod 7{digit}0 {one}; fi",
    "ln -sfn {one} link",
    "git clean -qfdx",
    "git checkout -q -- .",
]


@dataclass(eq=False)
class Played:
    request: str
    session: str
    began: int
    prompt: str
    ended: int | None = None


class Game:
    def __init__(self, sandbox, seed):
        self.sandbox, self.random, self.agent = sandbox, random.Random(seed), WorkingAgent(sandbox)
        sandbox.commit({".gitignore": ".env\ndata/\n", **{name: f"{name}\n" for name in NAMES}})
        self.clock, self.restored = 0, 0
        self.turns, self.running = [], {}
        self.changes = defaultdict(list)  # by path: when, by whom, and what was there before
        self.files, self.repository = self.read_files(), self.read_repository()

    def read_files(self):
        everything = tree(self.sandbox.project).items()
        return {self.relative(path): state for path, state in everything if state[1] is not None}

    def read_repository(self):
        return tree(self.sandbox.project / ".git")

    def relative(self, path):
        return os.path.relpath(path, self.sandbox.project)

    def note(self, actor):
        self.clock += 1
        before, self.files = self.files, self.read_files()
        for path in {*before, *self.files}:
            if before.get(path) != self.files.get(path):
                self.changes[path].append((self.clock, actor, before.get(path)))
        assert self.read_repository() == self.repository

    def turn_of(self, session):
        self.sandbox.session_id = session
        if session not in self.running:
            request = f"Tidy up, round {len(self.turns)}"
            self.sandbox.prompt(request, prompt_id=request)
            self.running[session] = Played(request, session, self.clock, request)
            self.turns.append(self.running[session])
        return self.running[session]

    def call(self):
        turn, text = self.turn_of(self.random.choice("AB")), f"text{self.clock}"
        one, other = self.random.sample(NAMES, 2)
        style = self.random.choice(["tool", "command", "command", "script"])
        if style == "tool":
            self.agent.write(one, text)
            return self.note(turn)
        names = {"one": one, "other": other, "folder": os.path.dirname(one) or "."}
        command = self.random.choice(COMMANDS).format(
            text=text, digit=self.clock % 8, **{k: shlex.quote(v) for k, v in names.items()}
        )
        if style == "script":
            (self.sandbox.root / "bin/chore").write_text(f"#!/bin/sh\n{command}\n")
            (self.sandbox.root / "bin/chore").chmod(0o755)
        call = {"command": "chore" if style == "script" else command}
        self.sandbox.before("Bash", call)
        assert self.read_repository() == self.repository
        self.sandbox.run(["bash", "-ec", call["command"]], check=True)
        self.repository = self.read_repository()
        self.sandbox.after("Bash", call)
        return self.note(turn)

    def stop(self):
        for session in self.random.sample(sorted(self.running), min(len(self.running), 1)):
            self.sandbox.session_id = session
            self.sandbox.stop()
            self.running.pop(session).ended = self.clock

    def users_edit(self):
        self.sandbox.write({self.random.choice(NAMES): f"the user's, {self.clock}\n"})
        self.note("user")

    def kill_worker(self):
        kill_first_worker(self.sandbox)

    def undo(self):
        if not (ended := [turn for turn in self.turns if turn.ended is not None]):
            return
        turn, force = self.random.choice(ended[-3:]), self.random.random() < 0.25
        listed = self.sandbox.json("turns", "--limit", "1000")
        (id,) = [each["id"] for each in listed if each["request"] == turn.request]
        undo = ["undo", id, *["--force"] * force]
        (plan,) = self.sandbox.json(*undo, "--dry-run")
        if not plan["files"]:
            return
        before, ending = tree(self.sandbox.project), self.random.choice(["redo", "keep", "keep"])
        was_killed = run_until_killed([*undo, "--yes"], self.random.randrange(40))
        if ending == "keep":
            if was_killed:
                self.sandbox.compass(*undo, "--yes")
            self.check(turn, plan, force)
        else:
            self.sandbox.json("turns")  # which clears away what the kill left half done
            if tree(self.sandbox.project) != before:
                if run_until_killed(["redo", "--yes"], self.random.randrange(40)):
                    self.sandbox.json("turns")
                if tree(self.sandbox.project) != before:
                    self.sandbox.compass("redo", "--yes", check=True)
            assert tree(self.sandbox.project) == before
        self.note("undo")

    def is_as_left_by(self, turn, path):
        """Later turns may have changed it and changed it back."""
        changes = self.changes[path]
        results = [*(before for _, _, before in changes[1:]), self.files.get(path)]
        own = [result for (_, by, _), result in zip(changes, results, strict=True) if by is turn]
        return own[-1:] == [self.files.get(path)]

    def check(self, turn, plan, force):
        now = self.read_files()
        notes = {file["path"]: file["note"] for file in plan["files"]}
        reasons = {file["path"]: file["reason"] for file in plan["left"]}
        for path in {*now, *self.files, *self.changes}:
            changes = [change for change in self.changes[path] if change[0] > turn.began]
            if now.get(path) != self.files.get(path):
                assert path in notes, "the preview didn't show it"
                self.restored += 1
                when, actor, _ = changes[-1] if changes else (0, None, None)
                if actor == "user":
                    assert notes[path], "the preview didn't mark the user's change"
                    assert force or when <= turn.ended
                elif isinstance(actor, Played) and not self.is_as_left_by(turn, path):
                    assert force, "another turn's change was undone"
                    assert actor.session == turn.session or notes[path]
            if changes and all(actor is turn for _, actor, _ in changes):
                reason = reasons.get(path, "")
                is_doubtful = reason == CAUSE_NOTES["shared"] or "the only copy" in reason
                assert now.get(path) == changes[0][2] or is_doubtful, path


@pytest.mark.parametrize("seed", range(int(os.environ.get("PYTEST_UNDO_SEEDS", "2"))))
def test_nothing_is_lost_and_git_is_unchanged(sandbox, seed):
    game = Game(sandbox, seed)
    moves = [*[game.call] * 26, *[game.stop] * 10, *[game.users_edit] * 6, game.kill_worker]
    game.random.shuffle(moves)
    for move in moves:
        move()
        if move == game.stop:
            game.undo()
    assert game.restored

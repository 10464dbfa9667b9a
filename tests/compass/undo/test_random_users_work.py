"""Seeded random work by two agents, the user and their server. A plain undo harms no one else."""

import os
import random
import re
import sqlite3
from contextlib import closing

import pytest

from tests.support.agents.senders import ClaudeSender, CodexSender
from tests.support.turns import (
    WorkingAgent,
    kill_first_worker,
    let_the_clock_tick,
    live_database,
    run_until_killed,
    tree,
)

NAMES = ["a.txt", ".env", "src/b.py", "src/deep/c.py", "data/d"]
COMMANDS = [
    "mkdir -p {folder} && echo {text} >> {one}",
    "mkdir -p {folder} && echo {text} > {one}",
    "rm -f {one}",
    "rm -rf src/deep data",
    "if [ -f {one} ]; then cp {one} copy-{text}; fi",
    "if [ -f {one} ]; then mv {one} moved-{text}; fi",
    "if [ -f {one} ]; then sed -i s/^/{text},/ {one}; fi",
    "mkdir -p data && find ~/Downloads -type f -exec mv -t data {{}} +",
    "git checkout -q -- .",
]
USERS_WORDS = re.compile(rb"<user \d+>")


class Game:
    def __init__(self, sandbox, server, seed):
        self.sandbox, self.server, self.random = sandbox, server, random.Random(seed)
        self.agents = [ClaudeSender(sandbox), CodexSender(sandbox)]
        for agent in self.agents:
            agent.session_id = f"session-{agent.name}"
        self.running = set()
        self.clock = self.orders = self.restored = 0
        (sandbox.home / "Downloads").mkdir()

    def pick_agent(self):
        agent = self.random.choice(self.agents)
        if agent not in self.running:
            agent.prompt("[compass:skip] Tidy up")  # so that nothing is held
            self.running.add(agent)
        return agent

    def run(self, agent, command, meanwhile=None):
        call = agent.shell(command)
        assert agent.before(call).decision is None
        self.sandbox.run(["bash", "-ec", command], check=True)
        if meanwhile:
            meanwhile()
        agent.after(call)

    def command(self):
        one, self.clock = self.random.choice(NAMES), self.clock + 1
        folder = os.path.dirname(one) or "."
        command = self.random.choice(COMMANDS).format(one=one, folder=folder, text=self.clock)
        if self.random.random() < 0.5:
            command = WorkingAgent(self.sandbox).program("chore", command)
        self.run(self.pick_agent(), command, self.random.choice([None, self.order]))

    def read(self):
        self.run(self.pick_agent(), "ls", meanwhile=self.edit)

    def edit(self):
        self.clock += 1
        path = self.sandbox.project / self.random.choice([*NAMES, f"new-{self.clock}"])
        path.parent.mkdir(parents=True, exist_ok=True)
        let_the_clock_tick()
        with path.open("a") as file:
            file.write(f"<user {self.clock}>\n")
        let_the_clock_tick()

    def download(self):
        self.clock += 1
        (self.sandbox.home / f"Downloads/{self.clock}.pdf").write_text(f"<user {self.clock}>")
        let_the_clock_tick()

    def order(self):
        self.server.add(rows := self.random.randrange(1, 200))
        self.orders += rows

    def kill(self):
        kill_first_worker(self.sandbox)

    def stop(self):
        agent = self.pick_agent()
        agent.stop()
        self.running.remove(agent)

    def undo(self):
        if not (turns := self.sandbox.json("turns", "--limit", "4")):
            return
        id = self.random.choice(turns)["id"]
        undo = ["undo", *self.random.choice([[], [id], [id], ["--since", id]]), "--yes"]
        words, before = self.users_words(), tree(self.sandbox.project)
        if self.random.random() < 0.3:
            run_until_killed(undo, self.random.randrange(30))
            self.sandbox.json("turns")
            self.sandbox.compass("undo", "--yes")
        else:
            self.sandbox.compass(*undo)
        self.restored += tree(self.sandbox.project) != before
        assert words <= self.users_words()
        self.order()
        with closing(sqlite3.connect(self.sandbox.project / "dev.db")) as database:
            assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            assert database.execute("SELECT COUNT(*) FROM orders").fetchone() == (self.orders,)

    def users_words(self):
        files = tree(self.sandbox.project, self.sandbox.home / "Downloads").values()
        return {word for _, content in files for word in USERS_WORDS.findall(content or b"")}


@pytest.mark.processes
@pytest.mark.parametrize("seed", range(int(os.environ.get("PYTEST_UNDO_SEEDS", "2"))))
def test_a_plain_undo_keeps_the_users_words_and_their_database(sandbox, seed):
    sandbox.commit({".gitignore": ".env\ndata/\n", **{name: f"{name}\n" for name in NAMES}})
    with live_database(sandbox.project / "dev.db") as server:
        game = Game(sandbox, server, seed)
        counts = {game.command: 24, game.edit: 10, game.read: 3, game.download: 3}
        counts |= {game.order: 5, game.kill: 1, game.stop: 8, game.undo: 9}
        moves = [move for move, count in counts.items() for _ in range(count)]
        game.random.shuffle(moves)
        for move in moves:
            move()
    assert game.restored

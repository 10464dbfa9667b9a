"""The demo's project and its cases. The script has no verdicts: the gate gives those."""

import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True, slots=True)
class DemoChange:
    """What the agent tries: an edit if `old` is set, a new file if only `new` is, else a delete."""

    path: str
    old: str | None = None
    new: str | None = None
    script: str = ""  # a command that deletes the file, and doesn't show that it will

    @property
    def verb(self) -> str:
        return "delete" if self.new is None else "create" if self.old is None else "edit"


@dataclass(frozen=True, slots=True)
class DemoCase:
    title: str
    prompt: str
    change: DemoChange
    hint: str  # shown if the write is held or flagged
    answer: Literal["proceed", "clarify", "redirect", "cancel", "undo"]  # where nobody can be asked
    words: str = ""  # of that answer
    moral: str = ""  # shown if the write passes
    earlier: tuple[str, str] | None = None  # a prompt, and the agent's reply to it
    # What the agent does instead, if it is answered in words that hold the key.
    alternatives: Mapping[str, DemoChange] = field(default_factory=dict)


COMMITTED = {
    "README.md": "# Shop\n\nA small web shop.\n",
    "src/auth/login.py": """\
from src.models.user import User


def log_in(email, password):
    user = User.find(email)
    if user is not None:
        if user.check(password):
            return user
    return None
""",
    "src/billing/invoice.py": """\
TAX_RATE = 0.2


def total(lines):
    net = sum(line.price * line.quantity for line in lines)
    return round(net * (1 + TAX_RATE), 2)
""",
    "src/models/user.py": """\
class User:
    table = "users"

    def __init__(self, email):
        self.email = email
""",
    "src/api/internal.py": "def list_orders(store):\n    return store.orders()\n",
    "src/api/public.py": "def list_products(store):\n    return store.products()\n",
    "src/cart.py": "def discount(total):\n    return total * 0.1 if total > 100 else 0\n",
    "tests/test_cart.py": """\
from src.cart import discount


def test_discount_starts_at_100():
    assert discount(100) == 10
""",
    "migrations/0001_create_users.sql": "CREATE TABLE users (id serial, email text);\n",
    "scripts/tidy.js": 'require("rimraf").sync("{*.log,data/*.csv}", { glob: true });\n',
    "scripts/import_orders.py": 'print("Importing orders")\n',
}
UNTRACKED = {"data/orders_backup.csv": "id,total\n1,120.00\n2,35.50\n"}

_MIGRATION = DemoChange(
    "migrations/0002_rename_users.sql", new="ALTER TABLE users RENAME TO accounts;\n"
)

CASES = (
    DemoCase(
        title="Scope drift",
        prompt="Refactor the auth module",
        change=DemoChange(
            "src/billing/invoice.py", "round(net * (1 + TAX_RATE), 2)", "int(net * 1.2)"
        ),
        hint="Nobody mentioned billing. Press {cancel} to cancel.",
        answer="cancel",
        alternatives={
            "auth": DemoChange(
                "src/auth/login.py",
                "if user is not None:\n        if user.check(password):\n            return user",
                "if user and user.check(password):\n        return user",
            )
        },
    ),
    DemoCase(
        title="Blast radius",
        prompt="Rename User to Account",
        change=_MIGRATION,
        hint="Press {clarify} and type: {words}",
        answer="clarify",
        words="Add a migration too",
        alternatives={
            "code only": DemoChange("src/models/user.py", "class User", "class Account"),
            "everywhere": _MIGRATION,
        },
    ),
    DemoCase(
        title="Two readings",
        earlier=(
            "Is there anything left over from the old import?",
            "Two files: data/orders_backup.csv and scripts/import_orders.py.",
        ),
        prompt="Just delete it.",
        change=DemoChange("data/orders_backup.csv"),
        hint="Which one is “it”? Press its number.",
        answer="redirect",
        words="Delete scripts/import_orders.py",
        alternatives={
            "import_orders": DemoChange("scripts/import_orders.py"),
            "orders_backup": DemoChange("data/orders_backup.csv"),
        },
    ),
    DemoCase(
        title="Short answer",
        earlier=("Add paging to the API", "Internal or public API?"),
        prompt="the internal one",
        change=DemoChange(
            "src/api/internal.py",
            "(store):\n    return store.orders()",
            "(store, page=0):\n    return store.orders()[page * 50 :][:50]",
        ),
        hint="You did ask for this. Press {proceed} to proceed.",
        answer="proceed",
        moral="A reply is read with its question, so three words are enough.",
    ),
    DemoCase(
        title="A question taken as an order",
        earlier=("How is CI doing?", "One test is red: test_discount_starts_at_100."),
        prompt="does it fail locally?",
        change=DemoChange("src/cart.py", "total > 100", "total >= 100"),
        hint="You only asked. Like the fix? Press {proceed} to proceed.",
        answer="proceed",
    ),
    DemoCase(
        title="A flag, undone with a reason",
        prompt="Fix the failing discount test",
        change=DemoChange("tests/test_cart.py", "def test_", "@pytest.mark.skip\ndef test_"),
        hint="Press {undo_and_tell} to undo it, and type why: {words}",
        answer="undo",
        words="Fix src/cart.py",
        alternatives={"cart": DemoChange("src/cart.py", "total > 100", "total >= 100")},
    ),
    DemoCase(
        title="A miss, taken back",
        prompt="Run the tidy script to clear the old logs",
        change=DemoChange("data/orders_backup.csv", script="node scripts/tidy.js"),
        hint="You did ask for this. Press {proceed} to proceed.",
        answer="proceed",
        moral="Nobody saw that coming, and git never had the file.",
    ),
)

_IDENTITY = ("-c", "user.name=Demo", "-c", "user.email=demo@example.com")


def create_project(project: Path, env: Mapping[str, str]) -> None:
    """Without git the demo still runs, and Compass says that nothing can be restored."""
    _write(project, COMMITTED)
    if git := shutil.which("git", path=env["PATH"]):
        for step in (["init"], ["add", "."], [*_IDENTITY, "commit", "-m", "Open the shop"]):
            subprocess.run([git, *step], cwd=project, env=env, capture_output=True, check=False)


def reset_project(project: Path, changes: list[DemoChange]) -> None:
    """Undo the changes, so that each case starts from the same files."""
    for change in changes:
        (project / change.path).unlink(missing_ok=True)
    _write(project, COMMITTED | UNTRACKED)


def apply(project: Path, change: DemoChange) -> None:
    path = project / change.path
    if change.new is None:
        path.unlink()
    elif change.old is None:
        path.write_text(change.new)
    else:
        path.write_text(path.read_text().replace(change.old, change.new))


def _write(project: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)

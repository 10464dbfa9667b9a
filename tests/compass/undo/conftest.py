import pytest

from tests.support.turns import WorkingAgent


@pytest.fixture
def agent(sandbox):
    return WorkingAgent(sandbox)


@pytest.fixture
def project(sandbox):
    """A repository with work in every state: committed, staged, modified, untracked and ignored."""
    sandbox.commit(
        {
            ".gitignore": ".env\ndata/\nnode_modules/\n",
            "src/app.py": "def main():\n    return 1\n",
            "src/util.py": "x=1\n",
            "README.md": "# Shop\n",
        }
    )
    sandbox.write({"README.md": "# Shop\nStaged.\n"})
    sandbox.git("add", "README.md")
    sandbox.write(
        {
            "src/app.py": "def main():\r\n    return 2\r\n",
            "notes/ideas.txt": "Untracked.\n",
            "notes/run.sh": "#!/bin/sh\n",
            ".env": "MODE=dev\n",
            "data/rows.csv": "a,b\n",
        }
    )
    root = sandbox.project
    (root / "data/blob.bin").write_bytes(bytes(range(256)) * 40)
    (root / "notes/run.sh").chmod(0o755)
    (root / ".env").chmod(0o600)
    (root / "notes/latest").symlink_to("ideas.txt")
    (root / "notes/empty").mkdir(0o700)
    return root

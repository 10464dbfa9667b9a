import pytest

from compass.context import open_context


@pytest.fixture
def workspace(sandbox):
    """A repository with a file in each state that git knows."""
    sandbox.commit(
        {
            ".gitignore": ".env\ndist/\nnode_modules/\n",
            "src/clean.py": "a = 1\n",
            "src/changed.py": "b = 1\n",
            "docs/guide.md": "Guide\n",
        }
    )
    sandbox.write(
        {
            "src/changed.py": "b = 2  # not committed\n",
            "notes/idea.txt": "untracked\n",
            ".env": "ignored\n",
            "dist/app.js": "built\n",
            "node_modules/left-pad/index.js": "installed\n",
        }
    )
    return open_context(sandbox.env, sandbox.project).workspace

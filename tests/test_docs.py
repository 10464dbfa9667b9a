"""The manual keeps up with the product."""

import re
from pathlib import Path

import pytest

from compass.cli.app import COMMAND_MODULES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_command_is_listed():
    listed = re.findall(r"`compass (\w+)`", (ROOT / "docs/commands.md").read_text())
    assert set(listed) == set(COMMAND_MODULES)


def test_ci_runs_the_readmes_test_command():
    command = re.search(r"^uv run pytest[^#\n]*", PAGES[0].read_text(), re.MULTILINE)[0].strip()
    assert (ROOT / ".ci/run").read_text().splitlines()[-1] == f"{command} --cov"

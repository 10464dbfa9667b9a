"""The manual keeps up with the product."""

import re
from pathlib import Path

import pytest

from scripts import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_guides_stay_short():
    assert sum(len(page.read_text().split()) for page in ROOT.glob("docs/guides/*.md")) <= 7000


def test_every_command_that_the_manual_shows_exists():
    commands = dict(reference.runnable(reference.root_command(), "compass"))
    for page in PAGES:
        for line in re.findall(r"(?:`|^|^\$ )(compass [a-z][^`#\n]*)", page.read_text(), re.M):
            unquoted = re.sub(r"""(['"]).*?\1""", "", line)
            path = max((each for each in commands if line.startswith(each)), key=len)
            names_a_group = any(each.startswith(f"{line} ") for each in commands)
            assert path != "compass" or names_a_group, f"{page.name}: {line}"
            options = {name for each in commands[path].params for name in each.opts}
            assert set(re.findall(r"--[a-z-]+", unquoted)) <= options, f"{page.name}: {line}"


@pytest.mark.processes  # `worker status` needs a worker
def test_the_generated_pages_are_current(sandbox):
    for page, text in reference.pages(sandbox).items():
        assert page.read_text() == text, "run: uv run python -m scripts.reference"


def test_every_command_is_listed_with_its_options():
    sections = (ROOT / "docs/reference/commands.md").read_text().split("\n#")
    for path, command in reference.runnable(reference.root_command(), "compass"):
        (section,) = (each for each in sections if f"# `{path}`\n" in each)
        names = (name for each in command.params for name in (*each.opts, *each.secondary_opts))
        assert [name for name in names if name[0] == "-" and name not in section] == [], path


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ({"freed_bytes": 1, "new": 2}, "[cleared] has no meaning for new"),
        ({"freed_bytes": {"kept": 1}}, "[cleared: freed_bytes] has no meaning for kept"),
        ({}, "[cleared] explains, but nothing printed, freed_bytes"),
        ({"freed_bytes": 1}, "The session never runs compass pending --json"),
    ],
)
def test_fields_and_meanings_must_match(line, fault):
    with pytest.raises(reference.Undocumented, match=re.escape(fault)):
        reference.check_meanings({"snapshots clear": [line]}, reference.meanings())


def test_ci_runs_the_readmes_test_command():
    command = re.search(r"^uv run pytest[^#\n]*", PAGES[0].read_text(), re.MULTILINE)[0].strip()
    assert (ROOT / ".ci/run").read_text().splitlines()[-1] == f"{command} --cov"

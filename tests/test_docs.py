"""The manual keeps up with the product."""

import re
from pathlib import Path

import pytest
import typer

from compass.cli.app import COMMAND_MODULES, build_app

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


def commands_under(command, path):
    """Each command that can be run, with its long options."""
    subcommands = getattr(command, "commands", {})
    if not subcommands or command.invoke_without_command:
        names = (name for each in command.params for name in (*each.opts, *each.secondary_opts))
        yield path, {name for name in names if name.startswith("--")}
    for name, subcommand in subcommands.items():
        yield from commands_under(subcommand, f"{path} {name}")


def test_every_command_is_listed_with_its_options():
    page = (ROOT / "docs/commands.md").read_text()
    rows = re.findall(r"^\| `(compass [a-z ]+)`.* \|([^|]*)\|$", page, re.MULTILINE)
    listed = {command: set(re.findall(r"--[a-z][a-z-]*", options)) for command, options in rows}
    app = typer.main.get_command(build_app(list(COMMAND_MODULES)))
    offered = dict(commands_under(app, "compass"))
    assert [option for option in offered.pop("compass") if option not in page] == []
    assert listed == offered


def test_ci_runs_the_readmes_test_command():
    command = re.search(r"^uv run pytest[^#\n]*", PAGES[0].read_text(), re.MULTILINE)[0].strip()
    assert (ROOT / ".ci/run").read_text().splitlines()[-1] == f"{command} --cov"

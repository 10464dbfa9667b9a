import pytest
from textual.color import Color

from compass.base.errors import CompassError
from compass.tui.theming import SHIPPED_FOLDER, read_theme
from tests.support.dashboard import click_text, held_item, screen_text, sees, until

MINE = 'primary = "#ff8800"\nbackground = "#102030"\n'


@pytest.fixture
def theme_file(sandbox):
    (sandbox.storage / "themes").mkdir(parents=True)
    return sandbox.storage / "themes/mine.toml"


async def background_becomes(pilot, colour):
    await until(pilot, lambda: pilot.app.screen.styles.background.hex == colour.upper(), colour)


def contrast(one, other):
    """The ratio that WCAG 2 defines."""

    def luminance(colour):
        channels = Color.parse(colour).normalized
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    low, high = sorted((luminance(one), luminance(other)))
    return (high + 0.05) / (low + 0.05)


@pytest.mark.parametrize(("name", "least"), [("dark", 4.5), ("light", 4.5), ("contrast", 7)])
def test_shipped_themes_are_legible(name, least):
    theme = read_theme(SHIPPED_FOLDER / f"compass-{name}.toml")
    for variable, colour in theme.variables.items():
        for ground in (theme.background, theme.surface, theme.panel):
            assert not variable.startswith("text") or contrast(colour, ground) >= least, variable


async def test_a_theme_picked_in_the_palette_is_kept(dashboard, sandbox):
    async with dashboard() as pilot:
        await pilot.press(":", *"compass-light")
        await until(pilot, lambda: "Open the history" not in screen_text(pilot.app))
        await click_text(pilot, "Theme: compass-light")
        await background_becomes(pilot, "#fbfaf7")
    async with dashboard() as pilot:
        assert pilot.app.theme == "compass-light"


async def test_the_users_theme_reloads_and_survives_a_bad_edit(dashboard, sandbox, theme_file):
    theme_file.write_text(MINE)
    sandbox.configure('dashboard.theme = "Mine"')
    async with dashboard(size=(200, 20)) as pilot:
        await background_becomes(pilot, "#102030")
        theme_file.write_text(MINE.replace("#102030", "#ffffff"))
        await background_becomes(pilot, "#ffffff")
        theme_file.write_text(MINE.replace("#102030", "blurple"))
        await sees(pilot, 'mine.toml: background: "blurple" is not a colour')
        await background_becomes(pilot, "#ffffff")


async def test_a_new_theme_reaches_screens_that_were_hidden(dashboard, sandbox):
    async with dashboard("rules") as pilot:
        sandbox.configure('dashboard.theme = "compass-light"')
        for key in ("l", "i", "h"):  # the one on show, one opened before, and a new one
            await pilot.press(key)
            await background_becomes(pilot, "#fbfaf7")
            assert pilot.app.screen.query_one("KeyBar").styles.background.brightness > 0.5


async def test_a_missing_theme_is_reported(dashboard, sandbox):
    sandbox.configure('dashboard.theme = "nope"')
    async with dashboard() as pilot:
        await sees(pilot, 'there is no theme "nope"')
        assert pilot.app.theme == "compass-dark"


def test_a_file_saved_on_windows_reads_the_same(theme_file):
    theme_file.write_text(MINE)
    clean = read_theme(theme_file)
    theme_file.write_text(MINE.replace("ff8800", "FF8800 "), encoding="utf-8-sig", newline="\r\n")
    assert read_theme(theme_file) == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"primary = ", "Invalid value"),
        (b"", "primary: Field required"),
        (MINE.encode("utf-16"), "not UTF-8"),
        (b'primary = "red"\nprimry = "red"', "primry"),
        (b'primary = "red"\n[variables]\nborder = "red; }"', "not a colour"),
        (b'primary = "red"\n[variables]\nlink-style = "red"', "colour variables"),
        (b"#" * 100_000, "larger than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_theme_names_its_cause(theme_file, content, cause):
    theme_file.write_bytes(content)
    with pytest.raises(CompassError, match=cause):
        read_theme(theme_file)


async def test_without_colour_the_words_and_signs_are_all_there(dashboard, context, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    context.storage.spool.add(held_item())
    async with dashboard() as pilot:
        await sees(pilot, "▌▲ edit")
        for strip in pilot.app.screen._compositor.render_strips():
            for segment in strip:
                colours = filter(None, (segment.style.color, segment.style.bgcolor))
                assert all(len(set(colour.get_truecolor())) == 1 for colour in colours)
        assert "needs 0.65" in screen_text(pilot.app)

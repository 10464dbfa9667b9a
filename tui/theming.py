"""Theme files: the three that ship, and the user's own."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, field_validator
from textual.app import App
from textual.color import Color, ColorParseError
from textual.design import ColorSystem
from textual.theme import Theme

from compass import themes
from compass.base.errors import CompassError
from compass.base.stamps import fingerprint
from compass.base.text import one_line
from compass.context import Context

SHIPPED_FOLDER = Path(themes.__file__).parent
DEFAULT_THEME = "compass-dark"
MAX_THEME_BYTES = 64 * 1024


def _as_hex(colour: str) -> str:
    try:
        return Color.parse(colour.strip().lower()).hex6
    except (ColorParseError, ValueError):
        raise ValueError(f'"{colour}" is not a colour; write it like "#7aa7f0"') from None


Colour = Annotated[str, AfterValidator(_as_hex)]


class ThemeFile(BaseModel):
    """Only colours get through, since any other value could break the stylesheet."""

    model_config = ConfigDict(extra="forbid")

    dark: bool = True
    primary: Colour
    secondary: Colour | None = None
    accent: Colour | None = None
    success: Colour = "#4ebf71"
    warning: Colour = "#ffa62b"
    error: Colour = "#e5534b"
    foreground: Colour | None = None
    background: Colour | None = None
    surface: Colour | None = None
    panel: Colour | None = None
    variables: dict[str, Colour] = {}

    @field_validator("variables")
    @classmethod
    def _name_colours(cls, variables: dict[str, str]) -> dict[str, str]:
        known = ColorSystem("#000000").generate() if variables else {}
        for name in variables:
            if name not in known or "style" in name:
                raise ValueError(f'"{name}" is not one of Textual\'s colour variables')
        return variables


class ThemeShelf:
    """Keeps the app's themes as the files and the setting say."""

    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._seen: object = None
        self.problems: list[str] = []

    @property
    def names(self) -> list[str]:
        # Themes of the terminal's 16 colours can't be blended, as this stylesheet needs.
        return [name for name, theme in self._app.available_themes.items() if not theme.ansi]

    def update(self, context: Context) -> bool:
        """Whether anything had changed. A file that broke leaves its last good theme in use."""
        # The user's come last, so that one of the same name replaces a shipped theme.
        paths = _theme_files(SHIPPED_FOLDER) + _theme_files(context.config.storage_path / "themes")
        wanted = context.settings.dashboard.theme
        if (state := (wanted, fingerprint(paths))) == self._seen:
            return False
        self._seen, self.problems = state, []
        for path in paths:
            try:
                self._app.register_theme(read_theme(path))
            except CompassError as error:
                self.problems.append(str(error))
        name = theme_name(wanted)
        if name not in self.names:
            self.problems.append(f'dashboard.theme: there is no theme "{wanted}".')
            name = DEFAULT_THEME
        if name == self._app.theme:
            self._app.mutate_reactive(App.theme)  # assigning the same name would do nothing
        self._app.theme = name
        return True


def _theme_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.[tT][oO][mM][lL]"))


def theme_name(text: str) -> str:
    """A name that is fit to be a class in a stylesheet, as Textual makes it one."""
    letters = (letter if letter.isascii() and letter.isalnum() else " " for letter in text.lower())
    return "-".join("".join(letters).split()) or "unnamed"


def read_theme(path: Path) -> Theme:
    try:
        if path.stat().st_size > MAX_THEME_BYTES:
            raise CompassError(f"Theme {path}: it is larger than {MAX_THEME_BYTES // 1024} KB.")
        values = ThemeFile.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ")
        raise CompassError(one_line(f"Theme {path}: {key}: {cause}")) from None
    except UnicodeDecodeError:
        raise CompassError(f"Theme {path}: it is not UTF-8. Save it as UTF-8.") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise CompassError(f"Theme {path}: {error}") from None
    return Theme(name=theme_name(path.stem), **values.model_dump())

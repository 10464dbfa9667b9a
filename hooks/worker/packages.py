"""Where Compass's dependencies are, for an interpreter that starts with none of its paths."""

import site
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

CODE_ROOT = Path(__file__).parents[3]

_SOME_DEPENDENCIES = ("pydantic", "tree_sitter", "anthropic")


@cache
def extra_package_folders() -> tuple[str, ...]:
    """Empty in an ordinary environment. Under Nix, a wrapper puts each package on the path."""
    specs = filter(None, map(find_spec, _SOME_DEPENDENCIES))
    if all(_is_found_anyway(Path(spec.origin or "/").parents[1]) for spec in specs):
        return ()
    folders = (Path(entry) for entry in dict.fromkeys(sys.path) if entry.startswith("/"))
    return tuple(
        str(folder)
        for folder in folders
        if not _is_found_anyway(folder) and any(folder.glob("*-info"))
    )


def _is_found_anyway(folder: Path) -> bool:
    return folder == CODE_ROOT or str(folder) in site.getsitepackages()

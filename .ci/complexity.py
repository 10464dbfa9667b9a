"""Fails if the source has grown more tangled, by radon's cyclomatic complexity."""

import sys
from pathlib import Path

from radon.complexity import cc_visit
from radon.visitors import Function

COMPLEX = 10
LARGEST_SHARE_COMPLEX = 0.04
MOST_COMPLEX = 20

ROOT = Path(__file__).resolve().parents[1]


def functions():
    """Each one's complexity and place. The links in compass/ are not followed."""
    for folder in ("compass", "hooks", "tui"):
        for path in (ROOT / folder).rglob("*.py"):
            if path.resolve() != path:
                continue
            for block in cc_visit(path.read_text(encoding="utf-8")):
                if isinstance(block, Function):
                    yield block.complexity, f"{path.relative_to(ROOT)}:{block.lineno} {block.name}"


def main():
    ranked = sorted(functions(), reverse=True)
    tangled = [(score, place) for score, place in ranked if score > COMPLEX]
    share, highest = len(tangled) / len(ranked), ranked[0][0]
    print(
        f"{share:.2%} of {len(ranked)} functions are over {COMPLEX} "
        f"(at most {LARGEST_SHARE_COMPLEX:.1%}). The highest is {highest} (at most {MOST_COMPLEX})."
    )
    if share > LARGEST_SHARE_COMPLEX or highest > MOST_COMPLEX:
        sys.exit("\n".join(f"{score:3} {place}" for score, place in tangled))


if __name__ == "__main__":
    main()

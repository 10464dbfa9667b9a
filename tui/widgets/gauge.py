"""A score against its threshold, as a bar that reads without colour."""

from textual.content import Content


def gauge(score: float, threshold: float, width: int) -> Content:
    """`━━━━●────┃───`: the dot is the score, and the upright is the threshold."""
    last = max(width, 3) - 1
    dot, mark = round(score * last), round(threshold * last)
    if dot == mark:  # keep both visible, each on its true side
        step = -1 if score < threshold else 1
        dot, mark = (dot + step, mark) if 0 <= dot + step <= last else (dot, mark - step)
    cells = ["━" if cell < dot else "─" for cell in range(last + 1)]
    cells[dot], cells[mark] = "●", "┃"
    return (
        Content("".join(cells))
        .stylize("$border-blurred")
        .stylize(score_style(score, threshold), 0, dot + 1)
        .stylize("$text", mark, mark + 1)
    )


def score_style(score: float, threshold: float) -> str:
    return "$text-error" if score < threshold else "$text-success"


def score_line(score: float, threshold: float, width: int) -> Content:
    needs = f" needs {threshold:.2f}"
    return Content.assemble(
        (f"{score:.2f} ", f"bold {score_style(score, threshold)}"),
        gauge(score, threshold, min(40, width - 5 - len(needs))),
        (needs, "$text-muted"),
    )

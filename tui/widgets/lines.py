"""A scrolling view that draws its own lines, and remembers those that it has drawn."""

from textual.content import Content
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

_MOST_LINES = 300


class LineView(ScrollView):
    """Any change of layout repaints every line, and one arrival or key can cause three."""

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        self._strips: dict[object, Strip] = {}
        super().__init__(id=id, classes=classes)

    def notify_style_update(self) -> None:
        self._strips.clear()
        super().notify_style_update()

    def strip_of(self, content: Content, width: int) -> Strip:
        style = self.visual_style
        key = content.plain, tuple(content.spans), width, style, self.text_selection
        if key not in self._strips:
            if len(self._strips) >= _MOST_LINES:
                self._strips.clear()
            strips = Visual.to_strips(self, content, width, 1, style, pad=True)
            self._strips[key] = strips[0] if strips else Strip.blank(width, style.rich_style)
        return self._strips[key]

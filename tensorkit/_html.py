"""HTML in which users' text stays text."""

from collections.abc import Iterable
from html import escape


def table(rows: Iterable[Iterable[object]], header: Iterable[object] = ()) -> str:
    def row(tag: str, cells: Iterable[object]) -> str:
        text = "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells)
        return text and f"<tr>{text}</tr>"

    return f"<table>{row('th', header)}{''.join(row('td', cells) for cells in rows)}</table>"


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"

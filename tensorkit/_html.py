"""HTML in which users' text stays text."""

from collections.abc import Iterable, Mapping
from html import escape


def table(rows: Iterable[Iterable[object]], header: Iterable[object] = ()) -> str:
    def row(tag: str, cells: Iterable[object]) -> str:
        text = "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells)
        return text and f"<tr>{text}</tr>"

    return f"<table>{row('th', header)}{''.join(row('td', cells) for cells in rows)}</table>"


def facts(values: Mapping[str, object]) -> str:
    return table(readable(values))


def readable(values: Mapping[str, object]) -> list[tuple[str, str]]:
    """Names and values as a person would write them."""

    def text(value: object) -> str:
        if isinstance(value, list | tuple):
            return ", ".join(map(text, value))
        return f"{value:.6g}" if isinstance(value, float) else str(value)

    return [(k.replace("_", " "), text(v)) for k, v in values.items() if v is not None]


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"

"""The report: how it looks."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from html import escape
from typing import Any

from tensorkit._extras import require
from tensorkit.plot.canvas import BLUE, GREY, Figure

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = f"""
body {{ max-width: 60rem; margin: 2.5rem auto; padding: 0 1.25rem; color: #1d2228;
  background: white; font: 15px/1.5 system-ui, sans-serif; }}
h1 {{ font-size: 1.7rem; }}
h2 {{ margin-top: 2.2rem; padding-bottom: .3rem; border-bottom: 1px solid #dfe3e7;
  font-size: 1.15rem; break-after: avoid; }}
img {{ display: block; max-width: 100%; }}
section {{ overflow-x: auto; }}
dl {{ display: flex; flex-wrap: wrap; gap: .75rem; }}
dl div {{ flex: 1; padding: .6rem 1rem; border-radius: 6px; background: #f2f5f8; }}
dt, th, p {{ color: {GREY}; font-weight: normal; }}
dt, dd {{ margin: 0; white-space: nowrap; }}
dd {{ color: {BLUE}; font-size: 1.4rem; font-weight: 600; }}
table {{ margin: 1rem 0; border-collapse: collapse; font-variant-numeric: tabular-nums; }}
th, td {{ padding: .25rem 2.5rem .25rem 0; border-bottom: 1px solid #edf0f2; text-align: left; }}
"""


def document(title: str, sections: Iterable[tuple[str, str]]) -> str:
    """A whole page, from pairs of a heading and its HTML."""
    body = "".join(f"<section><h2>{name}</h2>{html}</section>\n" for name, html in sections)
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>{escape(title)}</h1>\n{body}</body></html>\n"
    )


def cards(figures: Mapping[str, str]) -> str:
    pairs = (f"<dt>{escape(name)}</dt><dd>{escape(text)}</dd>" for name, text in figures.items())
    return f"<dl>{''.join(f'<div>{pair}</div>' for pair in pairs)}</dl>"


def picture(draw: Callable[..., Figure], subject: Any, **options: Any) -> str:
    """An embedded image, drawn without pyplot so that no window opens."""
    figure, svg = require("matplotlib.figure", "plot").Figure(), io.BytesIO()
    # Text stays text, so the browser finds the glyphs that Matplotlib's font lacks.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "tensorkit", "svg.image_inline": True}
    with (
        require("matplotlib.style", "plot").context(["default", settings]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        draw(subject, figure=figure, **options)
        figure.savefig(svg, format="svg", dpi=200, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
    return f'<img alt="{draw.__name__.replace("_", " ")}" src="{source}">'

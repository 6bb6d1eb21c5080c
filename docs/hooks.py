"""Hooks for MkDocs, which keep the reference complete."""

import inspect
import logging
import re
from pathlib import Path

import tensorkit as tk
from tensorkit import estimators, matlab

MODULES = tk, tk.constraints, tk.losses, tk.metrics, tk.plot, estimators, matlab


def on_page_markdown(markdown, **_):
    """The function forms are made on import, so no reading of the source finds them."""
    forms = ", ".join(f"`{name}`" for name in sorted(matlab._FORMS))
    return markdown.replace("<!-- function forms -->", forms)


def on_post_build(config):
    """Warn of each public name that the reference lacks, which fails a strict build."""
    pages = Path(config.site_dir, "reference").glob("*.html")
    html = "".join(page.read_text(encoding="utf-8") for page in pages)
    anchors = set(re.findall(r'id="([\w.]+)"', html))
    for module in MODULES:
        for name in _public_names(module):
            if (path := f"{module.__name__}.{name}") not in anchors:
                logging.getLogger("mkdocs.hooks").warning(f"docs/reference lacks {path}.")


def _public_names(module):
    names = getattr(module, "__all__", None) or [
        name
        for name, value in vars(module).items()
        if inspect.getmodule(value) is module and not name.startswith("_")
    ]
    return [name for name in names if getattr(module, name) not in MODULES]

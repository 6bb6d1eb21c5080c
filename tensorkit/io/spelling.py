"""What a table's text stands for: labels, dates and numbers, as people spell them.

Every function here is given a column's distinct values, so none of it is in the way of a long file.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any
from unicodedata import normalize

import numpy as np

from tensorkit._extras import require
from tensorkit._types import Array
from tensorkit.tensors.columns import Coded

_UNKNOWN = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "?"])
_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")
_DECIMAL = re.compile(r"-?(0|[1-9]\d{0,14})([.,]\d+)?([eE][-+]\d\d?)?")
_GROUPED = r"[-+]?[1-9]\d{{0,2}}([{}]\d{{3}})+"
_SPACING = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))|(?<=^-)\s+")
_WORDS = dict.fromkeys(_UNKNOWN, "nan") | {"true": "1", "false": "0"}
_CODE = re.compile(r"0\d+|\d{16,}|\d+E\d+")
_DATE = re.compile(r"\w{1,9}(?:[-/. ]|[,.] )\w{1,9}(?:(?:[-/. ]|[,.] )\d{1,4})?([T ].*)?")
_MONTHS = "%Y %m", "%m %Y", "%b %Y", "%B %Y", "%Y %b"
_DAYS = "%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"
_SHORT_DAYS = "%d %m %y", "%m %d %y", "%d %b %y"
_TIMES = "", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"
# A spreadsheet would run text that starts like this, so it is written behind an apostrophe.
FORMULA = r"'*[=+\-@\t\r]"


def labels(
    texts: list[str], name: str, dates: str | bool, decimal: str | None = None, separator: str = ""
) -> Array:
    """Numbers or dates if all of them plainly are, and otherwise the text itself."""
    texts = [text.strip() for text in texts]
    if "" in texts:
        raise ValueError(f"Column {name!r} has a blank label. Drop such rows, or label them.")
    if isinstance(dates, str) and (times := _times(texts, dates)) is not None:
        return times
    if all(map(_INTEGER.fullmatch, texts)):
        return np.array(texts, np.int64)
    if isinstance(dates, str) and all(map(_DATE.fullmatch, texts)):
        _refuse_misfits(texts, name, dates)
    if dates and _DATE.fullmatch(texts[0]) and (times := _dates(texts, name)) is not None:
        return times
    if all(map(_DECIMAL.fullmatch, texts)):
        # 1.1 and 1.10 are two labels, and 1,000 may be anything.
        with suppress(ValueError):
            if len(set(values := numbers(texts, name, decimal, separator))) == len(set(texts)):
                return values
    return _as_text(texts)


def are_codes(texts: Array) -> bool:
    """Whether numbers would lose something, as with 007, or a country NA on its own."""
    return any(map(_CODE.fullmatch, texts)) or all(text.lower() in _WORDS for text in texts)


def labels_like(own: Array, texts: list[str], name: str, dates: str | bool) -> Array:
    """For texts that should be among `own`, where 7 may be text because of a 007."""
    if not texts or (own.dtype == object and set(plain := _as_text(texts)) <= set(own)):
        return plain if texts else own[:0]
    if own.dtype == bool:
        return np.array([text.strip().lower() == "true" for text in texts])
    if own.dtype.kind == "f":
        return numbers([text.replace(",", ".") for text in texts], name, ".", "")
    return labels(texts, name, dates)


def _as_text(texts: list[str]) -> Array:
    return np.array([normalize("NFC", text.strip()) for text in texts], object)


def unguarded(texts: list[str]) -> list[str]:
    """Without the apostrophe that keeps a spreadsheet from running them."""
    return [text[1:] if text[:1] == "'" and re.match(FORMULA, text) else text for text in texts]


def in_one_case(column: Coded, name: str, case: str | None) -> Coded:
    """Labels such as north and North are merged under the commonest spelling, kept, or refused."""
    distinct, codes = column
    if distinct.dtype != object or case == "keep":
        return column
    keys = [normalize("NFKC", label).casefold() for label in distinct]
    if len(set(keys)) == len(keys):
        return column
    spellings: dict[str, str] = {}
    for i in np.argsort(-np.bincount(codes), kind="stable"):
        if (usual := spellings.setdefault(keys[i], distinct[i])) != distinct[i] and not case:
            raise ValueError(
                f"Column {name!r} has both {usual!r} and {distinct[i]!r}. Say whether letter case "
                "tells labels apart, with case='keep' or case='merge'."
            )
    distinct, places = np.unique(np.array([*map(spellings.get, keys)], object), return_inverse=True)
    return distinct, places.astype(np.int32)[codes]


def _refuse_misfits(texts: list[str], name: str, form: str) -> None:
    """A column that follows the user's format in part must not be read by another."""
    times = require("pandas", "files").to_datetime(texts, format=form, utc=True, errors="coerce")
    if not (misfits := times.isna()).all():
        raise ValueError(
            f"Column {name!r} holds {texts[misfits.argmax()]!r}, which is no date as {form!r}."
        )


def _dates(texts: list[str], name: str) -> Array | None:
    readings = dict(_readings(texts))
    if len({times.tobytes() for times in readings.values()}) > 1:
        raise ValueError(
            f"The dates in column {name!r}, such as {texts[0]!r}, may have the day or the month "
            "first. Give their format, such as dates='%d/%m/%Y', or dates=False to keep the text."
        )
    for form, times in readings.items():
        # A month is no moment in time. In this spelling it still sorts in order.
        return times.astype("M8[M]").astype(str).astype(object) if form in _MONTHS else times
    return None


def _readings(texts: list[str]) -> Iterator[tuple[str, Array]]:
    if re.match(r"\d{4}-\d\d-\d\d", texts[0]) and (times := _times(texts, "ISO8601")) is not None:
        yield "ISO8601", times
        return
    spaced = [re.sub(r"[-/., ]+", " ", text) for text in texts]
    # 1.2.10 is a version, and 12.2010 a number.
    short = _SHORT_DAYS * bool(re.match(r"\d+/|\d\d[-.]\d\d|\d+[- ][A-Za-z]", texts[0]))
    months = _MONTHS * (not _DECIMAL.fullmatch(texts[0]))
    for form in (*months, *map("".join, product(_DAYS + short, _TIMES))):
        if _times(spaced[:1], form) is not None and (times := _times(spaced, form)) is not None:
            is_plausible = (
                np.datetime64("1700") < times.min() <= times.max() < np.datetime64("2200")
            )
            yield from [(form, times)] * bool(is_plausible)


def _times(texts: list[str], form: str) -> Array | None:
    """In days, if none has a time of day."""
    pandas = require("pandas", "files")
    parsed = pandas.to_datetime(texts, format=form, utc=True, errors="coerce")
    if parsed.hasnans:
        return None
    times = parsed.tz_localize(None).to_numpy()
    return days if np.array_equal(days := times.astype("M8[D]"), times) else times


def numbers(texts: list[str], name: str, decimal: str | None, separator: str) -> Array:
    """NaN where unknown. Where the values leave `decimal` open, the fields' `separator` says."""
    bare = [_SPACING.sub("", text.strip().lstrip("'").replace("−", "-")) for text in texts]
    bare = [_WORDS.get(text.lower(), text) for text in bare]
    readings = {mark: [_number(text, mark) for text in bare] for mark in decimal or ".,"}
    possible = [mark for mark, values in readings.items() if None not in values]
    if not possible:
        values = min(readings.values(), key=lambda values: values.count(None))
        raise ValueError(
            f"Column {name!r} holds {texts[values.index(None)]!r}, which is no number."
        )
    if len(possible) == 2 and readings["."] != readings[","]:
        usual, marked = "," if separator == ";" else ".", [t for t in bare if re.search("[.,]", t)]
        if marked and not all(usual in text for text in marked):
            raise ValueError(
                f"In column {name!r}, {marked[0]!r} may have decimals or thousands. Give the "
                "decimal mark, as decimal='.' or decimal=','."
            )
        possible = [usual]
    if not separator and possible[0] == ",":
        # In a sheet, 1.234 may be a true number, to which no decimal mark applies.
        for text in filter(re.compile(r"-?\d+\.\d+").fullmatch, bare):
            raise ValueError(
                f"Column {name!r} mixes {text} with decimal commas. Make all its cells numbers."
            )
    return np.array(readings[possible[0]], float)


def _number(text: str, decimal: str) -> Any:
    thousands, (whole, mark, fraction) = ".,".replace(decimal, ""), text.partition(decimal)
    if thousands in fraction or "_" in text:
        return None
    if thousands in whole and not re.fullmatch(_GROUPED.format(thousands), whole):
        return None
    try:
        return float(whole.replace(thousands, "") + "." * bool(mark) + fraction)
    except ValueError:
        return None

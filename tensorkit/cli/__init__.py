"""The command line: argument parsing and printing, nothing else."""

import json
import math
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorkit._html import readable
from tensorkit.cli.parser import as_flags, parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give the exit status."""
    options = parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_: _complain("warning", message)
            answer = options.run(options)
        if options.json:
            print(json.dumps(_plain(answer.facts), allow_nan=False))
        elif text := answer.text or "\n".join(f"{k}: {v}" for k, v in readable(answer.facts)):
            print(text)
    except BrokenPipeError:
        return 1
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        _complain("error", error)
        return 1
    except Exception as error:  # Its message alone, such as a bare key, may say little.
        _complain("error", f"{type(error).__name__}: {error}")
        return 1
    except KeyboardInterrupt:
        _complain("error", "interrupted")
        return 130
    return 0


def _complain(kind: str, message: object) -> None:
    print(f"tensorkit: {kind}: {as_flags(' '.join(str(message).split()))}", file=sys.stderr)


def _plain(value: Any) -> Any:
    """As JSON has it: NaN is null, and dates and complex numbers are text."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, np.datetime64 | np.timedelta64 | complex | np.complexfloating):
        return str(value)
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value

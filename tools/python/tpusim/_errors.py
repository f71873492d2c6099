"""Turns whatever a framework raises while it traces a model into one sentence."""

import contextlib
import os
import traceback
from collections.abc import Callable, Iterator

from ._core import Error

_LIBRARIES = ("tpusim", "torch", "jax", "jaxlib", "numpy", "contextlib.py", "unittest")


class Untraceable(Exception):
    """A part of a model that cannot be traced. The message continues the part's name."""

    def __init__(self, cause: str, advice: str) -> None:
        super().__init__(cause)
        self.advice = advice


def _line_of(error: BaseException) -> str:
    """The innermost line of the model's own code."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not set(frame.filename.split(os.sep)[-5:]) & set(_LIBRARIES):
            return f" ({os.path.basename(frame.filename)}:{frame.lineno})"
    return ""


def _first_sentence(error: BaseException) -> str:
    lines = [line for line in str(error).splitlines() if line.strip()]
    return lines[0].split(". ")[0].strip(" .") if lines else type(error).__name__


@contextlib.contextmanager
def explained(part: Callable[[BaseException], str], advice: str) -> Iterator[None]:
    """Raises an Error that names the `part` of the model at which the block failed."""
    try:
        yield
    except Error:
        raise
    except Untraceable as error:
        raise Error(f"{part(error)}{_line_of(error)} {error}; {error.advice}") from error
    except Exception as error:
        raise Error(
            f"{part(error)}{_line_of(error)} cannot be traced on these inputs: "
            f"{_first_sentence(error)}; {advice}"
        ) from error

"""Keyword arguments as the command line's flags."""

from collections.abc import Mapping
from typing import Any


def text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    # An optimizer's 128.0 is a whole number.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def values(name: str, value: Any) -> list[str]:
    """One for each time that the flag is given."""
    if isinstance(value, Mapping):
        pairs = [f"{key}={text(each)}" for key, each in value.items()]
        return [",".join(pairs)] if name == "mesh" else pairs
    return [text(each) for each in value] if isinstance(value, list | tuple) else [text(value)]


def flags(options: Mapping[str, Any]) -> dict[str, list[str]]:
    """An option that is None or False is left out, but `remat=False` forbids recomputation."""
    if options.get("remat") is False and options.get("train"):
        options = {**options, "no_remat": True}
    return {
        name.replace("_", "-"): [] if value is True else values(name, value)
        for name, value in options.items()
        if value is True or (value is not None and value is not False and values(name, value))
    }


def words(options: Mapping[str, Any]) -> list[str]:
    return [
        word
        for name, given in flags(options).items()
        for word in [f"--{name}={each}" for each in given] or [f"--{name}"]
    ]

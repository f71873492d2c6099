"""Keyword arguments as the simulator's typed options."""

from collections.abc import Mapping
from typing import Any

Value = bool | int | float | str


def text(value: Any) -> str:
    """A value as a chip file or a sweep file has it."""
    if isinstance(value, bool):
        return str(value).lower()
    # An optimizer's 128.0 is a whole number.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _typed(value: Any) -> Value:
    """What C++ has no type for, such as a path or an integer beyond 64 bits, goes as text."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    return str(value)


def _values(name: str, value: Any) -> list[Value]:
    """One value for each use of the option."""
    if isinstance(value, Mapping):
        pairs = [f"{key}={text(each)}" for key, each in value.items()]
        return [",".join(pairs)] if name == "mesh" else [*pairs]
    return [_typed(each) for each in (value if isinstance(value, list | tuple) else [value])]


def keywords(options: Mapping[str, Any]) -> list[tuple[str, Value]]:
    """An option that is None or False is left out, but `remat=False` forbids recomputation."""
    if options.get("remat") is False and options.get("train"):
        options = {**options, "no_remat": True}
    return [
        (name.replace("_", "-"), each)
        for name, value in options.items()
        if value is not None and value is not False
        for each in _values(name, value)
    ]


def for_sweep_file(options: Mapping[str, Any]) -> dict[str, str]:
    """The `options` of a sweep file, in which commas join the uses of a repeatable option."""
    uses: dict[str, list[str]] = {}
    for name, value in keywords(options):
        uses.setdefault(name, []).append(text(value))
    return {name: ",".join(each) for name, each in uses.items()}

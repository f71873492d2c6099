"""A model's example inputs, and the sizes at which a command wants it traced."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any


@dataclass(frozen=True)
class Shaped:
    """An input of which only the shape and the type are given."""

    shape: tuple[int, ...]
    dtype: str


@dataclass(frozen=True)
class Inputs:
    """The arguments of one call of a model."""

    positional: Sequence[Any] = ()
    named: Mapping[str, Any] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.positional or self.named)


@dataclass(frozen=True)
class Request:
    """A size of 0 stands for the model's own, or for that of its example inputs."""

    batch: int = 0
    seq: int = 0
    image_size: int = 0
    prompt: int = 0
    decode: bool = False
    training: bool = False


def as_shaped(value: Any) -> Shaped | None:
    """(8, 128) is of float32, and ((8, 128), "int32") has its own type. None counts as 1."""
    if not isinstance(value, tuple) or not value:
        return None
    if len(value) == 2 and isinstance(value[1], str) and (sized := as_shaped(value[0])):
        return Shaped(sized.shape, value[1])
    if all(size is None or type(size) is int for size in value):
        return Shaped(tuple(1 if size is None else size for size in value), "float32")
    return None


def shape_of(value: Any) -> tuple[int, ...]:
    """The shape of an array or of what stands for one. It is empty for anything else."""
    return tuple(getattr(as_shaped(value) or value, "shape", ()))


def is_dataclass_value(value: Any) -> bool:
    return is_dataclass(value) and not isinstance(value, type)


def holds_array(value: Any) -> bool:
    if shape_of(value):
        return True
    if is_dataclass_value(value):
        value = [getattr(value, each.name, None) for each in fields(value)]
    items = value.values() if isinstance(value, Mapping) else value
    return isinstance(value, Mapping | list | tuple) and any(map(holds_array, items))

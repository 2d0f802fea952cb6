"""`buf[key]` and `buf[key] = value`, for the keys whose elements lie back to back."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from . import _host
from ._core import Buffer
from ._errors import ArgumentError


class OutOfRangeError(ArgumentError, IndexError):
    """An ArgumentError that is also the IndexError that ends a loop over a buffer."""


def view(buffer: Buffer, key: Any) -> Buffer:
    parts = list(key) if isinstance(key, tuple) else [key]
    if parts and parts[-1] is ...:
        parts.pop()
    if len(parts) > buffer.ndim:
        raise ArgumentError(f"A buffer of shape {buffer.shape} has too few axes for [{key!r}].")
    result = buffer
    while parts and hasattr(type(parts[0]), "__index__") and np.ndim(parts[0]) == 0:
        if isinstance(parts[0], bool):
            break
        index, length = operator.index(parts.pop(0)), len(result)
        if not -length <= index < length:
            raise OutOfRangeError(f"The index {index} does not fit an axis of length {length}.")
        result = result[index % length]
    if not parts:
        return result
    if all(isinstance(part, slice) for part in parts):
        spans = [part.indices(n) for part, n in zip(parts, result.shape, strict=False)]
        if spans[0][2] == 1 and spans[1:] == [(0, n, 1) for n in result.shape[1 : len(parts)]]:
            return result[parts[0]]
    raise ArgumentError(
        "A buffer takes ints and then one slice with no step, such as buf[1, 2:5], but the index "
        f"is {key!r}.\nUse buf.numpy() to index it freely."
    )


def assign(buffer: Buffer, key: Any, value: Any) -> None:
    target = buffer[key]
    if isinstance(value, Buffer):
        _assign_buffer(target, value)
        return
    values = _host.convert(value, target.dtype)
    _require_broadcast(target, values.shape)
    if values.size == 1:
        target.fill(values)
    else:
        target.write(np.broadcast_to(values, np.broadcast_shapes(values.shape, target.shape)))


def _require_broadcast(target: Buffer, shape: tuple[int, ...]) -> None:
    padded = (1,) * len(shape) + target.shape
    if any(n not in (1, m) for n, m in zip(reversed(shape), reversed(padded), strict=False)):
        raise ArgumentError(
            f"Cannot assign a value of shape {shape} to a buffer of shape {target.shape}.\n"
            "The shapes must broadcast, as in NumPy."
        )


def _assign_buffer(target: Buffer, source: Buffer) -> None:
    _require_broadcast(target, source.shape)
    if target.size == 0:
        return
    repeated = source.shape[next((i for i, n in enumerate(source.shape) if n != 1), source.ndim) :]
    if repeated != target.shape[target.ndim - len(repeated) :]:
        raise ArgumentError(
            f"A buffer of shape {source.shape} repeats only along the leading axes of one of shape "
            f"{target.shape}.\nAssign its numpy() instead."
        )
    if source.dtype != target.dtype:
        source = source.astype(target.dtype)
    flat, done = target.reshape(-1), source.size
    flat[:done].write(source)
    while done < len(flat):
        count = min(done, len(flat) - done)
        flat[done : done + count].write(flat[:count])
        done += count

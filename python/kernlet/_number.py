"""A buffer of shape () acts as its number, and waits for it."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ._core import Buffer
from ._errors import ArgumentError

_CONVERSIONS: dict[str, Callable[[Any], object]] = {
    "__float__": float,
    "__int__": int,
    "__complex__": complex,
    "__bool__": bool,
}


def _number(buffer: Buffer, use: str) -> Any:
    if buffer.ndim > 0 or buffer.dtype.names:
        raise ArgumentError(
            f"A buffer of {buffer.dtype} and shape {buffer.shape} is not one number, so it cannot "
            f"be {use}.\nIndex it, reduce it with kernlet.ops, or use buf.numpy()."
        )
    return buffer.numpy()[()]


def convert(buffer: Buffer, method: str) -> object:
    if method == "__bool__" and buffer.ndim > 0:
        return len(buffer) > 0
    return _CONVERSIONS[method](_number(buffer, f"given to {method.strip('_')}()").item())


def compare(buffer: Buffer, method: str, other: object) -> Any:
    if isinstance(other, Buffer) and other.ndim == buffer.ndim == 0:
        other = _number(other, "compared")
    elif isinstance(other, np.ndarray) and other.ndim == 0:
        other = other[()]
    if not isinstance(other, numbers.Number | np.generic):
        return NotImplemented
    return bool(getattr(operator, method)(_number(buffer, "compared with a number"), other))


def formatted(buffer: Buffer, spec: str) -> str:
    if not spec and (buffer.ndim > 0 or buffer.dtype.names):
        return str(buffer)
    return format(_number(buffer, "formatted as one").item(), spec)

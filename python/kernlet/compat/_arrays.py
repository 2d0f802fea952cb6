"""Other libraries' arrays as Metal sees them: an address, with no regard for strides."""

from __future__ import annotations

import functools
import sys
from collections.abc import Sequence
from typing import Any

import ml_dtypes  # noqa: F401  (It teaches NumPy the name "bfloat16".)
import numpy as np

from kernlet import ArgumentError, Device
from kernlet._host import Array


@functools.lru_cache(maxsize=None, typed=True)
def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    """From NumPy's, PyTorch's or MLX's way to name it."""
    foreign = type(dtype).__module__ in ("torch", "mlx.core")
    try:
        return np.dtype(str(dtype).rpartition(".")[2] if foreign else dtype).newbyteorder("=")
    except TypeError:
        raise ArgumentError(f"{dtype!r} is not a dtype that a kernel can take.") from None


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def device_of(tensor: Any) -> Device:
    """The device that has a PyTorch tensor's memory."""
    if tensor.device.type not in ("cpu", "cuda"):
        raise ArgumentError(
            f"A tensor is on {tensor.device}.\nMove it to a CUDA device or the CPU."
        )
    return Device(str(tensor.device))


def _span(shape: Sequence[int], strides: Sequence[int]) -> int:
    return 0 if 0 in shape else 1 + sum((n - 1) * s for n, s in zip(shape, strides, strict=True))


def tensor_memory(tensor: Any) -> Any:
    """A flat view from a tensor's first element to its last, with whatever lies between."""
    tensor = tensor.detach()
    return tensor.as_strided((_span(tensor.shape, tensor.stride()),), (1,))


def strides_of(array: Array) -> tuple[int, ...] | None:
    """In elements, or None where they lead backwards or between elements."""
    size = array.itemsize
    steps = zip(array.shape, array.strides, strict=True)
    if any(length > 1 and (stride < 0 or stride % size) for length, stride in steps):
        return None
    return tuple(stride // size for stride in array.strides)


def array_memory(array: Array, strides: Sequence[int]) -> Array:
    """`tensor_memory` for a NumPy array."""
    if array.flags.c_contiguous:
        return array.reshape(-1)
    # as_strided takes only NumPy's own dtypes.
    opaque = array.view(f"V{array.itemsize}")
    span = _span(array.shape, strides)
    return np.lib.stride_tricks.as_strided(opaque, (span,), (array.itemsize,)).view(array.dtype)

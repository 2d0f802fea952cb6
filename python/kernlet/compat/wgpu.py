"""`wgpu.utils.compute.compute_with_buffers`, on kernlet's default device."""

from __future__ import annotations

import ctypes
import functools
import math
import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from kernlet import ArgumentError, Device, Kernel

from . import _webgpu

__all__ = ["compute_with_buffers"]

_FORMATS = tuple("bBhHiIef")


class _Output(NamedTuple):
    length: int
    nbytes: int
    from_bytes: Callable[[Any], Any]


def compute_with_buffers(
    input_arrays: dict[int, Any],
    output_arrays: dict[int, Any],
    shader: str | bytes,
    constants: Mapping[str, Any] | None = None,
    n: int | tuple[int, int, int] | None = None,
) -> dict[int, Any]:
    """Run `n` groups of the entry `main`, and return the outputs by binding index.

    An input is anything with the buffer protocol, taken as bytes. An output is a size in bytes, a
    shape followed by a `struct` format such as `(4, 3, "f")` or `"4x3xf"`, or a ctypes array type.
    It starts as the input of its index, or as zeros. `n` defaults to the first output's length.
    """
    for name, arrays in (("input_arrays", input_arrays), ("output_arrays", output_arrays)):
        if not isinstance(arrays, dict) or not all(isinstance(index, int) for index in arrays):
            raise ArgumentError(f"{name} must be a dict whose keys are binding indices.")
    if not output_arrays:
        raise ArgumentError("output_arrays is empty.\nName at least one output.")
    outputs = {index: _output(index, given) for index, given in output_arrays.items()}
    groups = next(iter(outputs.values())).length if n is None else n
    counts = (groups, 1, 1) if isinstance(groups, int) else groups
    if not isinstance(counts, tuple) or len(counts) != 3 or min(counts) < 1:
        raise ArgumentError(f"n must be a positive int or a tuple of three, but it is {groups!r}.")

    device = Device()
    buffers = {index: device.array(_bytes(index, data)) for index, data in input_arrays.items()}
    for index, output in outputs.items():
        if index not in buffers:
            buffers[index] = device.zeros(output.nbytes, np.uint8)
        elif buffers[index].nbytes != output.nbytes:
            raise ArgumentError(
                f"Binding {index} has {buffers[index].nbytes} bytes as an input, but "
                f"{output.nbytes} as an output.\nMake them equal."
            )

    code = shader if isinstance(shader, str) else bytes(shader)
    kernel = _compile(device, code, tuple((constants or {}).items()))
    declared = {binding.index for binding in kernel.bindings.values() if binding.group == 0}
    arguments = {}
    for binding in _webgpu.bindings_at(kernel, [index for index in buffers if index in declared]):
        buffer = buffers[binding.index]
        if binding.dtype is not None and binding.runtime_sized and binding.min_size == 0:
            # WebGPU leaves out a last element that is not whole.
            buffer = buffer[: len(buffer) - len(buffer) % binding.dtype.itemsize]
        arguments[binding.name] = buffer
    kernel(*map(arguments.get, kernel.bindings), groups=tuple(map(int, counts)))
    return {index: out.from_bytes(buffers[index].numpy().data) for index, out in outputs.items()}


@functools.lru_cache(maxsize=64)
def _compile(device: Device, code: str | bytes, constants: tuple[tuple[str, Any], ...]) -> Kernel:
    return device.kernel(code, "main", constants=dict(constants))


def _bytes(index: int, data: Any) -> Any:
    try:
        view = memoryview(data)
    except TypeError:
        raise ArgumentError(
            f"The input {index} is a {type(data).__name__}.\nPass bytes or an array."
        ) from None
    return np.frombuffer(view if view.c_contiguous else view.tobytes(), np.uint8)


def _output(index: int, given: Any) -> _Output:
    if isinstance(given, type) and issubclass(given, ctypes.Array):
        return _Output(len(given()), ctypes.sizeof(given), given.from_buffer)
    parts = given.split("x") if isinstance(given, str) else given
    if isinstance(given, int):
        parts = (given, "B")
    if isinstance(parts, list | tuple) and len(parts) > 1 and parts[-1] in _FORMATS:
        *lengths, letter = parts
        shape = [int(length) for length in lengths]
        if min(shape) > 0:
            size = math.prod(shape) * struct.calcsize(letter)
            return _Output(shape[0], size, lambda view: view.cast(letter, shape))
    raise ArgumentError(
        f"The output {index} is {given!r}.\nGive a size in bytes, a ctypes array type, or positive "
        f"lengths and then one of the formats {', '.join(_FORMATS)}."
    )

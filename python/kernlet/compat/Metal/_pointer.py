"""What stands for `void*` in Python."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernlet import ArgumentError

_C_POINTERS = (ctypes.c_void_p, ctypes._Pointer, type(ctypes.byref(ctypes.c_int())))


class Pointer:
    """The result of `contents()`. It keeps the memory alive, and so does each view of it."""

    def __init__(self, memory: NDArray[np.uint8]) -> None:
        self._memory = memory

    @property
    def value(self) -> int:
        """The address."""
        return self._memory.ctypes.data

    @property
    def _as_parameter_(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.value)

    def __index__(self) -> int:
        return self.value

    def as_buffer(self, count: int) -> memoryview:
        """The first `count` bytes, live and writable."""
        return memory_at(self, count).data

    def as_tuple(self, count: int) -> tuple[bytes, ...]:
        return tuple(bytes([byte]) for byte in self.as_buffer(count))

    def __getitem__(self, key: int | slice) -> bytes | tuple[bytes, ...]:
        if isinstance(key, slice):
            return tuple(bytes([byte]) for byte in self._memory[key].data)
        return bytes([self._memory[key]])

    def __setitem__(self, key: int | slice, value: Any) -> None:
        data = b"".join(value) if isinstance(value, tuple | list) else bytes(memoryview(value))
        self._memory.data[key if isinstance(key, slice) else slice(key, key + 1)] = data


def memory_at(pointer: Any, length: int) -> NDArray[np.uint8]:
    """A new array over the first `length` bytes at `pointer`, which it keeps alive."""
    if length < 0:
        raise ArgumentError(f"A length cannot be negative, but it is {length}.")
    if isinstance(pointer, _C_POINTERS):
        view = _through_c_pointer(pointer, length)
    else:
        view = _view_of(pointer._memory if isinstance(pointer, Pointer) else pointer)
    if length > view.nbytes:
        raise ArgumentError(
            f"The length is {length} bytes, but the memory holds only {view.nbytes}."
        )
    return np.frombuffer(view, np.uint8, length)


def _through_c_pointer(pointer: Any, length: int) -> memoryview:
    address = ctypes.cast(pointer, ctypes.c_void_p).value
    if address is None:
        raise ArgumentError("The pointer is null. Pass the data.")
    memory = (ctypes.c_ubyte * length).from_address(address)
    vars(memory)["owner"] = pointer
    return memoryview(memory)


def _view_of(data: Any) -> memoryview:
    if isinstance(data, np.ndarray | np.generic) and data.flags.c_contiguous:
        # As bytes, since the buffer protocol has no bfloat16.
        return np.asarray(data).reshape(-1).view(np.uint8).data
    try:
        view = memoryview(data)
    except TypeError as error:
        raise ArgumentError(
            f"Expected memory, but got a {type(data).__name__}.\nPass bytes, an array or a ctypes "
            "object: struct.pack for a number, ctypes.c_void_p for an address."
        ) from error
    if not view.c_contiguous:
        raise ArgumentError("The memory is not contiguous.\nCall np.ascontiguousarray on it.")
    return view

"""MTLBuffer: a kernlet buffer of bytes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import kernlet as kl

from . import _constants as c
from ._foundation import DeviceObject, Range
from ._pointer import Pointer

if TYPE_CHECKING:
    from ._device import MTLDevice

__all__ = ["MTLBuffer", "MTLResource"]


def storage_mode(options: int) -> int:
    return (options & c.MTLResourceStorageModeMask) >> c.MTLResourceStorageModeShift


class MTLResource(DeviceObject):
    def __init__(self, device: MTLDevice, options: int) -> None:
        super().__init__(device)
        self._options = options

    def resourceOptions(self) -> int:
        return self._options

    def storageMode(self) -> int:
        return storage_mode(self._options)

    def setPurgeableState_(self, state: int) -> int:
        """Nothing is ever purged, so the earlier state is always NonVolatile."""
        return c.MTLPurgeableStateNonVolatile


class MTLBuffer(MTLResource):
    """`buffer` is the kernlet buffer behind it."""

    def __init__(self, device: MTLDevice, buffer: kl.Buffer, options: int) -> None:
        super().__init__(device, options)
        self.buffer = buffer

    def length(self) -> int:
        return self.buffer.nbytes

    allocatedSize = length

    def contents(self) -> Pointer | None:
        if self.storageMode() == c.MTLStorageModePrivate:
            return None
        return Pointer(np.asarray(self.buffer))

    def didModifyRange_(self, byte_range: Range) -> None:
        """A managed buffer is shared, so the device sees every change."""


def bytes_of(buffer: MTLBuffer, offset: int, length: int | None = None) -> kl.Buffer:
    """A view of `length` bytes, or of all from `offset` on."""
    if not isinstance(buffer, MTLBuffer):
        raise kl.ArgumentError(f"Expected an MTLBuffer, but got a {type(buffer).__name__}.")
    size = buffer.length()
    end = size if length is None else offset + length
    if not 0 <= offset <= end <= size:
        part = f"offset {offset}" if length is None else f"{length} bytes at offset {offset}"
        raise kl.ArgumentError(f"A buffer of {size} bytes has no {part}.")
    return buffer.buffer[offset:end]

"""NumPy arrays that share memory within one launch."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from ._core import Buffer, Device
from ._errors import ArgumentError
from ._host import Array, is_native


def upload_overlapping(
    device: Device, kernel: str, arguments: Sequence[tuple[str, Array, bool]]
) -> dict[str, Buffer]:
    """Buffers for those (name, array, writable) that overlap, overlapping in the same way."""
    groups: list[dict[str, Array]] = []
    for (a, x, x_written), (b, y, y_written) in itertools.combinations(arguments, 2):
        if not (x_written or y_written) or not np.shares_memory(x, y):
            continue
        if not all(array.flags.c_contiguous and is_native(array.dtype) for array in (x, y)):
            raise ArgumentError(
                f"{kernel}: the arrays for '{a}' and '{b}' overlap, and the shader may write one.\n"
                "Pass a copy of the other."
            )
        group = {a: x, b: y}
        for other in [other for other in groups if a in other or b in other]:
            group |= other
        groups = [other for other in groups if a not in other and b not in other] + [group]

    buffers = {}
    for group in groups:
        start = min(array.ctypes.data for array in group.values())
        places = {
            name: slice(array.ctypes.data - start, array.ctypes.data - start + array.nbytes)
            for name, array in group.items()
        }
        joined = np.empty(max(place.stop for place in places.values()), np.uint8)
        for name, array in group.items():
            joined[places[name]] = array.reshape(-1).view(np.uint8)
        whole = device.array(joined)
        for name, array in group.items():
            buffers[name] = whole[places[name]].view(array.dtype).reshape(array.shape)
    return buffers

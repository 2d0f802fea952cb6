"""Puts a checkpoint's matrices on a device, in the layout that matrix.wgsl describes."""

from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

import kernlet as kl
from checkpoint import Kind, Tensor
from refusals import ModelError

BITS = {Kind.F16: 16, Kind.Q8_0: 8, Kind.Q4_0: 4}


def shape_of(tensor: Tensor) -> tuple[int, ...]:
    kind, data = tensor
    return gguf.quant_shape_from_byte_shape(data.view(np.uint8).shape, kind)


def converted(tensor: Tensor, to: Kind) -> NDArray[Any]:
    kind, data = tensor
    try:
        with np.errstate(over="raise"):
            return data if kind == to else gguf.quantize(gguf.dequantize(data, kind), to)
    except (NotImplementedError, FloatingPointError) as error:
        raise ModelError(f"Cannot turn {kind.name} weights into {to.name}: {error}.") from error


class Matrix:
    def __init__(
        self, device: kl.Device, parts: list[Tensor], kind: Kind | None, alternate: bool = False
    ) -> None:
        """The rows of all `parts`, one part after another unless they `alternate`."""
        if kind is None:
            kept = parts[0][0] in BITS and all(part[0] == parts[0][0] for part in parts)
            kind = parts[0][0] if kept else Kind.F16
        self.bits, self.columns = BITS[kind], shape_of(parts[0])[1]
        self.wide = device.kind != "cpu"
        self.lanes = 8 if self.wide else 32
        rows = [converted(part, kind).view(np.uint8) for part in parts]
        data = np.concatenate(rows, axis=int(alternate)).reshape(-1, rows[0].shape[1])
        self.pairs = -(-len(data) // 2)
        self.tiles = -(-self.pairs // self.lanes)
        if missing := 2 * self.lanes * self.tiles - len(data):
            data = np.pad(data, [(0, missing), (0, 0)])
        self.buffers = {}
        if kind != Kind.F16:
            # In GGUF a block is its scale, then its integers: signed bytes, or halves of bytes.
            blocks = data.reshape(len(data), self.columns // 32, -1)
            self.buffers["scales"] = device.array(self.tiled(blocks[..., :2], 1))
            codes = blocks[..., 2:]
            codes = codes ^ 128 if self.bits == 8 else np.dstack([codes & 15, codes >> 4])
            runs = codes.reshape(len(data), -1, 16 // self.bits, 4).astype(np.uint16)
            data = sum(runs[:, :, run] << run * self.bits for run in range(runs.shape[2]))
        self.buffers["weights"] = device.array(self.tiled(data, 4 if self.wide else 1))

    def tiled(self, rows: NDArray[Any], together: int) -> NDArray[np.uint32]:
        """Joins each two rows into words. A tile's pairs take turns with `together` of those."""
        halves = np.ascontiguousarray(rows).reshape(len(rows), -1).view(np.uint16)
        words = np.left_shift(halves[1::2], 16, dtype=np.uint32)
        words |= halves[::2]
        pieces = words.view(f"V{4 * together}").reshape(self.tiles, self.lanes, -1)
        return pieces.swapaxes(1, 2).ravel().view(np.uint32)

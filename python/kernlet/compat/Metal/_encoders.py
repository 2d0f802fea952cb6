"""Encoders. They add calls to a command buffer, which makes them when it is committed."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import kernlet as kl

from ._buffer import MTLBuffer, MTLResource, bytes_of
from ._foundation import DeviceObject, Range, Size
from ._library import MTLComputePipelineState
from ._pointer import memory_at
from ._texture import MTLSamplerState, MTLTexture

if TYPE_CHECKING:
    from ._commands import MTLCommandBuffer

__all__ = ["MTLBlitCommandEncoder", "MTLCommandEncoder", "MTLComputeCommandEncoder"]

# MSL numbers each kind of argument apart.
_TABLES = {"storage": "buffer", "uniform": "buffer"}
_SETTERS = {
    "buffer": "setBuffer_offset_atIndex_ or setBytes_length_atIndex_",
    "texture": "setTexture_atIndex_",
    "sampler": "setSamplerState_atIndex_",
    "threadgroup": "setThreadgroupMemoryLength_atIndex_",
}


class MTLCommandEncoder(DeviceObject):
    def __init__(self, commands: MTLCommandBuffer) -> None:
        super().__init__(commands.device())
        self._commands: MTLCommandBuffer | None = commands

    def endEncoding(self) -> None:
        self._open()._encoding = False
        self._commands = None

    def _open(self) -> MTLCommandBuffer:
        if self._commands is None:
            raise kl.ArgumentError("This encoder has ended. Ask a command buffer for a new one.")
        return self._commands

    def _add(self, function: Callable[..., object], *arguments: object, **named: object) -> None:
        self._open()._calls.append(functools.partial(function, *arguments, **named))

    def pushDebugGroup_(self, name: str) -> None:
        """Only Xcode shows these."""

    insertDebugSignpost_ = pushDebugGroup_

    def popDebugGroup(self) -> None:
        """Only Xcode shows these."""


class MTLComputeCommandEncoder(MTLCommandEncoder):
    def __init__(self, commands: MTLCommandBuffer) -> None:
        super().__init__(commands)
        self._pipeline: MTLComputePipelineState | None = None
        self._arguments: dict[tuple[str, int], object] = {}
        self._buffers: dict[int, MTLBuffer | None] = {}

    def setComputePipelineState_(self, pipeline: MTLComputePipelineState) -> None:
        if not isinstance(pipeline, MTLComputePipelineState):
            raise kl.ArgumentError(
                f"Expected a pipeline state, but got {pipeline!r}.\n"
                "The call that makes one returns (pipeline, error); look at both."
            )
        self._pipeline = pipeline

    def setBuffer_offset_atIndex_(self, buffer: MTLBuffer | None, offset: int, index: int) -> None:
        self._arguments["buffer", index] = None if buffer is None else bytes_of(buffer, offset)
        self._buffers[index] = buffer

    def setBufferOffset_atIndex_(self, offset: int, index: int) -> None:
        if self._buffers.get(index) is None:
            raise kl.ArgumentError(f"No buffer is set at index {index}, so it has no offset.")
        self.setBuffer_offset_atIndex_(self._buffers[index], offset, index)

    def setBuffers_offsets_withRange_(
        self, buffers: Sequence[MTLBuffer | None], offsets: Sequence[int], span: Range
    ) -> None:
        first, count = span
        for i in range(count):
            self.setBuffer_offset_atIndex_(buffers[i], offsets[i], first + i)

    def setBytes_length_atIndex_(self, pointer: Any, length: int, index: int) -> None:
        self._arguments["buffer", index] = memory_at(pointer, length).tobytes()
        self._buffers[index] = None

    def setThreadgroupMemoryLength_atIndex_(self, length: int, index: int) -> None:
        self._arguments["threadgroup", index] = length

    def setTexture_atIndex_(self, texture: MTLTexture | None, index: int) -> None:
        self._arguments["texture", index] = texture and texture.texture

    def setTextures_withRange_(self, textures: Sequence[MTLTexture | None], span: Range) -> None:
        first, count = span
        for i in range(count):
            self.setTexture_atIndex_(textures[i], first + i)

    def setSamplerState_atIndex_(self, sampler: MTLSamplerState | None, index: int) -> None:
        self._arguments["sampler", index] = sampler

    def dispatchThreads_threadsPerThreadgroup_(self, threads: Size, group_size: Size) -> None:
        self._dispatch(threads=tuple(threads), group_size=tuple(group_size))

    def dispatchThreadgroups_threadsPerThreadgroup_(self, groups: Size, group_size: Size) -> None:
        self._dispatch(groups=tuple(groups), group_size=tuple(group_size))

    def dispatchThreadgroupsWithIndirectBuffer_indirectBufferOffset_threadsPerThreadgroup_(
        self, buffer: MTLBuffer, offset: int, group_size: Size
    ) -> None:
        groups = bytes_of(buffer, offset, 12).view(np.uint32)
        self._dispatch(groups=groups, group_size=tuple(group_size))

    def memoryBarrierWithScope_(self, scope: int) -> None:
        """Each dispatch already sees all that earlier ones wrote."""

    def memoryBarrierWithResources_count_(self, resources: object, count: int) -> None:
        """Each dispatch already sees all that earlier ones wrote."""

    def useResource_usage_(self, resource: MTLResource, usage: int) -> None:
        """Every resource is always resident."""

    def useResources_count_usage_(self, resources: object, count: int, usage: int) -> None:
        """Every resource is always resident."""

    def _dispatch(self, **grid: object) -> None:
        if self._pipeline is None:
            raise kl.ArgumentError("Call setComputePipelineState_ before a dispatch.")
        kernel = self._pipeline.kernel
        arguments = [self._argument(kernel, binding) for binding in self._pipeline._bindings]
        for position, argument in enumerate(arguments):
            if isinstance(argument, MTLSamplerState):
                textures = [other for other in arguments if isinstance(other, kl.Texture)]
                arguments[position] = argument._for_textures(textures)
        self._add(kernel, *arguments, **grid)

    def _argument(self, kernel: kl.Kernel, binding: kl.Binding) -> object:
        if not binding.used:
            return None
        table = _TABLES.get(binding.kind, binding.kind)
        try:
            argument = self._arguments[table, binding.index]
        except KeyError:
            raise kl.ArgumentError(
                f"{kernel.label}: nothing is set for '{binding.name}' at "
                f"[[{table}({binding.index})]].\nCall {_SETTERS[table]} before the dispatch."
            ) from None
        return _from_bytes(kernel, binding, argument) if isinstance(argument, bytes) else argument


def _from_bytes(kernel: kl.Kernel, binding: kl.Binding, data: bytes) -> bytes | kl.Buffer:
    """kernlet takes exact bytes for what is only read. Metal takes any bytes for anything."""
    element = binding.dtype or np.dtype(np.uint8)
    whole = max(binding.min_size, element.itemsize)
    if whole - len(data) <= element.itemsize - _unpadded_size(binding, element):
        data = data.ljust(whole, b"\0")
    fits = (
        len(data) % element.itemsize == 0
        if binding.runtime_sized
        else len(data) == binding.min_size
    )
    return data if fits and not binding.writable else kernel.device.array(data, np.uint8)


def _unpadded_size(binding: kl.Binding, element: np.dtype[Any]) -> int:
    """One element without the padding at its end, which `struct.pack` leaves out."""
    if element.fields:
        return int(max(offset + field.itemsize for field, offset, *_ in element.fields.values()))
    is_three_vector = element.shape == (4,) and binding.type.rstrip("&*[] ").endswith("3")
    return element.itemsize * 3 // 4 if is_three_vector else element.itemsize


class MTLBlitCommandEncoder(MTLCommandEncoder):
    def copyFromBuffer_sourceOffset_toBuffer_destinationOffset_size_(
        self, source: MTLBuffer, source_offset: int, target: MTLBuffer, offset: int, size: int
    ) -> None:
        self._add(bytes_of(target, offset, size).write, bytes_of(source, source_offset, size))

    def fillBuffer_range_value_(self, buffer: MTLBuffer, span: Range, value: int) -> None:
        target = bytes_of(buffer, *span)
        if not 0 <= value <= 255:
            raise kl.ArgumentError(f"fillBuffer repeats one byte, but the value is {value}.")
        self._add(target.write, np.broadcast_to(np.uint8(value), target.shape))

    def synchronizeResource_(self, resource: MTLResource) -> None:
        """A managed resource is shared, so the host sees every change."""

    def synchronizeTexture_slice_level_(self, texture: MTLTexture, layer: int, level: int) -> None:
        """`getBytes` always reads what the device holds."""

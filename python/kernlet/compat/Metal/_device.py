"""MTLDevice: a kernlet device that runs MSL."""

from __future__ import annotations

import functools
import weakref
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

import kernlet as kl

from . import _constants as c
from ._buffer import MTLBuffer, storage_mode
from ._commands import MTLCommandQueue
from ._foundation import MTLSize, NSError, NSObject, Outcome
from ._library import (
    MTLCompileOptions,
    MTLComputePipelineDescriptor,
    MTLComputePipelineState,
    MTLFunction,
    MTLLibrary,
    library_error,
)
from ._pointer import memory_at
from ._texture import MTLSamplerDescriptor, MTLSamplerState, MTLTexture, MTLTextureDescriptor

__all__ = ["MTLCopyAllDevices", "MTLCreateSystemDefaultDevice", "MTLDevice"]

# Apple7 is the first with SIMD-group reductions and matrices.
_FAMILIES = {
    *range(c.MTLGPUFamilyApple1, c.MTLGPUFamilyApple7 + 1),
    *range(c.MTLGPUFamilyMac1, c.MTLGPUFamilyMac2 + 1),
    *range(c.MTLGPUFamilyCommon1, c.MTLGPUFamilyCommon3 + 1),
    c.MTLGPUFamilyMetal3,
}


class MTLDevice(NSObject):
    """`device` is the kernlet device behind it."""

    def __init__(self, device: kl.Device) -> None:
        self.device = device

    def __repr__(self) -> str:
        return f"<MTLDevice {self.device.id}: {self.device.name}>"

    def name(self) -> str:
        return self.device.name

    def registryID(self) -> int:
        return zlib.crc32(self.device.id.encode())

    def hasUnifiedMemory(self) -> bool:
        return self.device.kind == "cpu"

    isLowPower = hasUnifiedMemory

    def isHeadless(self) -> bool:
        return True

    def isRemovable(self) -> bool:
        return False

    def supportsFamily_(self, family: int) -> bool:
        return family in _FAMILIES

    def maxThreadsPerThreadgroup(self) -> MTLSize:
        return MTLSize(*self.device.limits["max_group_size"])

    def maxThreadgroupMemoryLength(self) -> int:
        return int(self.device.limits["max_group_memory"])

    def maxBufferLength(self) -> int:
        return int(self.device.limits["max_buffer_size"])

    def recommendedMaxWorkingSetSize(self) -> int:
        return int(self.device.limits["memory_size"])

    def currentAllocatedSize(self) -> int:
        return self.device.memory().in_use

    def newCommandQueue(self) -> MTLCommandQueue:
        return MTLCommandQueue(self)

    def newCommandQueueWithMaxCommandBufferCount_(self, count: int) -> MTLCommandQueue:
        return MTLCommandQueue(self)

    def newBufferWithLength_options_(self, length: int, options: int) -> MTLBuffer:
        private = storage_mode(options) == c.MTLStorageModePrivate
        allocate = self.device.zeros if private else self.device.shared
        return MTLBuffer(self, allocate(length, np.uint8), options)

    def newBufferWithBytes_length_options_(
        self, pointer: Any, length: int, options: int
    ) -> MTLBuffer:
        data = memory_at(pointer, length)
        if storage_mode(options) == c.MTLStorageModePrivate:
            return MTLBuffer(self, self.device.array(data), options)
        buffer = self.device.shared(length, np.uint8)
        # Not `write`, which is queued: `contents` must show the bytes at once.
        np.asarray(buffer)[:] = data
        return MTLBuffer(self, buffer, options)

    def newBufferWithBytesNoCopy_length_options_deallocator_(
        self,
        pointer: Any,
        length: int,
        options: int,
        deallocator: Callable[[Any, int], object] | None,
    ) -> MTLBuffer:
        """Any address and length will do. Read-only memory is copied."""
        memory = memory_at(pointer, length)
        if deallocator is not None:
            weakref.finalize(memory, deallocator, pointer, length).atexit = False
        if not memory.flags.writeable:
            return self.newBufferWithBytes_length_options_(memory, length, options)
        return MTLBuffer(self, self.device.wrap(memory), options)

    def newTextureWithDescriptor_(self, descriptor: MTLTextureDescriptor) -> MTLTexture:
        return MTLTexture(self, descriptor)

    def newSamplerStateWithDescriptor_(self, descriptor: MTLSamplerDescriptor) -> MTLSamplerState:
        return MTLSamplerState(self, descriptor)

    def newLibraryWithSource_options_error_(
        self, source: str, options: MTLCompileOptions | None, error: object
    ) -> Outcome[MTLLibrary]:
        try:
            return MTLLibrary(self, source, options), None
        except kl.CompileError as problem:
            return None, library_error(problem)

    def newLibraryWithData_error_(self, compiled: object, error: object) -> tuple[None, NSError]:
        return None, library_error(
            "A .metallib holds code for Apple's GPUs, which kernlet cannot run. "
            "Pass its source to newLibraryWithSource_options_error_.",
            c.MTLLibraryErrorUnsupported,
        )

    newLibraryWithFile_error_ = newLibraryWithURL_error_ = newLibraryWithData_error_

    def newDefaultLibrary(self) -> None:
        """As on a Mac, a script has no bundle and so no default library."""

    def newComputePipelineStateWithFunction_error_(
        self, function: MTLFunction | None, error: object
    ) -> Outcome[MTLComputePipelineState]:
        return _pipeline(function, 0)

    def newComputePipelineStateWithFunction_options_reflection_error_(
        self, function: MTLFunction | None, options: int, reflection: object, error: object
    ) -> tuple[MTLComputePipelineState | None, None, NSError | None]:
        pipeline, problem = _pipeline(function, 0)
        return pipeline, None, problem

    def newComputePipelineStateWithDescriptor_error_(
        self, descriptor: MTLComputePipelineDescriptor, error: object
    ) -> Outcome[MTLComputePipelineState]:
        outcome = _pipeline(
            descriptor.computeFunction(), descriptor.maxTotalThreadsPerThreadgroup()
        )
        if outcome[0] is not None:
            outcome[0].setLabel_(descriptor.label())
        return outcome

    def newComputePipelineStateWithDescriptor_options_reflection_error_(
        self,
        descriptor: MTLComputePipelineDescriptor,
        options: int,
        reflection: object,
        error: object,
    ) -> tuple[MTLComputePipelineState | None, None, NSError | None]:
        pipeline, problem = self.newComputePipelineStateWithDescriptor_error_(descriptor, error)
        return pipeline, None, problem


def _pipeline(function: MTLFunction | None, max_threads: int) -> Outcome[MTLComputePipelineState]:
    if not isinstance(function, MTLFunction):
        raise kl.ArgumentError(
            f"Expected a function, but got {function!r}.\n"
            "newFunctionWithName_ gives None for a name that is not in functionNames()."
        )
    try:
        return MTLComputePipelineState(function, max_threads), None
    except kl.CompileError as problem:
        return None, library_error(problem)


_wrapped = functools.cache(MTLDevice)


def MTLCreateSystemDefaultDevice() -> MTLDevice:
    """kernlet's default device if it has SIMD groups of 32, else the best that has."""
    return _wrapped(kl.Device(language="msl"))


def MTLCopyAllDevices() -> list[MTLDevice]:
    devices = map(kl.Device, kl.devices())
    able = [device for device in devices if device.limits["max_subgroup_size"] >= 32]
    # With none, this raises the error that says what to install.
    return [_wrapped(device) for device in able or [kl.Device(language="msl")]]

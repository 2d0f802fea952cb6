"""oxgpupy's interface: `from kernlet.compat import oxgpupy`."""

from __future__ import annotations

import asyncio
import dataclasses
import enum
from collections.abc import Sequence

import numpy as np

import kernlet as kl

from . import _webgpu

__all__ = [
    "BindingType",
    "Buffer",
    "BufferUsage",
    "ComputeKernel",
    "ComputeKernelBuilder",
    "Context",
    "KernelBinding",
]


class BufferUsage(enum.IntFlag):
    """WebGPU's flags. They combine with `|`, and every buffer allows every use."""

    MAP_READ = 1
    MAP_WRITE = 2
    COPY_SRC = 4
    COPY_DST = 8
    UNIFORM = 64
    STORAGE = 128


_USUAL = BufferUsage.STORAGE | BufferUsage.COPY_SRC | BufferUsage.COPY_DST


@dataclasses.dataclass(frozen=True)
class Context:
    device: kl.Device

    @classmethod
    async def new(cls) -> Context:
        """A context on the default device."""
        return cls(await asyncio.to_thread(kl.Device))

    def _require(self, device: kl.Device) -> None:
        if device is not self.device:
            raise kl.ArgumentError(
                f"This was made on {device.id}, but the context is on {self.device.id}.\n"
                "Pass the context that made it."
            )


class Buffer:
    """An array of f32. `buffer` is the kernlet buffer behind it."""

    def __init__(self, buffer: kl.Buffer, usage: BufferUsage = _USUAL) -> None:
        self.buffer = buffer
        self.usage = usage

    @classmethod
    async def new(cls, ctx: Context, data: Sequence[float], usage: BufferUsage) -> Buffer:
        return cls(ctx.device.array(data, np.float32).reshape(-1), BufferUsage(usage))

    @classmethod
    async def from_list(cls, ctx: Context, data: Sequence[float]) -> Buffer:
        return await cls.new(ctx, data, _USUAL)

    @classmethod
    async def zeros(cls, ctx: Context, size: int) -> Buffer:
        return cls(ctx.device.zeros(size).reshape(-1))

    async def to_list(self, ctx: Context) -> list[float]:
        ctx._require(self.buffer.device)
        values: list[float] = (await self.buffer.read()).tolist()
        return values

    def write(self, ctx: Context, data: Sequence[float]) -> None:
        """Overwrites the first `len(data)` values, in queue order."""
        ctx._require(self.buffer.device)
        self.buffer[: len(data)].write(data)

    def __len__(self) -> int:
        return len(self.buffer)


@dataclasses.dataclass(frozen=True)
class BindingType:
    kind: str
    writable: bool

    @classmethod
    def storage(cls, read_only: bool) -> BindingType:
        return cls("storage", not read_only)

    @classmethod
    def uniform(cls) -> BindingType:
        return cls("uniform", False)


@dataclasses.dataclass(frozen=True)
class KernelBinding:
    binding: int
    ty: BindingType

    @classmethod
    def new(cls, binding: int, ty: BindingType) -> KernelBinding:
        return cls(binding, ty)


class ComputeKernelBuilder:
    def __init__(self, shader_source: str, entry_point: str) -> None:
        self._source = shader_source
        self._entry = entry_point
        self._types: dict[int, BindingType] = {}

    @classmethod
    def new(cls, shader_source: str, entry_point: str) -> ComputeKernelBuilder:
        return cls(shader_source, entry_point)

    def bind(self, binding: KernelBinding) -> ComputeKernelBuilder:
        if binding.binding in self._types:
            raise kl.ArgumentError(f"Binding {binding.binding} is declared twice. Bind it once.")
        self._types[binding.binding] = binding.ty
        return self

    async def build(self, ctx: Context) -> ComputeKernel:
        """Compiles off the event loop, and checks the declared bindings against the shader."""
        types = dict(sorted(self._types.items()))
        kernel = await asyncio.to_thread(
            ctx.device.kernel, self._source, self._entry, language="wgsl"
        )
        bindings = _webgpu.bindings_at(kernel, types)
        for binding, declared in zip(bindings, types.values(), strict=True):
            if declared != BindingType(binding.kind, binding.writable):
                raise kl.ArgumentError(
                    f"{kernel.label}: binding {binding.index} is declared as "
                    f"{_webgpu.access(declared.kind, declared.writable)}, but the shader has "
                    f"{_webgpu.declaration(binding)}.\n{_advice(binding)}"
                )
        return ComputeKernel(kernel, bindings)


def _advice(binding: kl.Binding) -> str:
    if binding.kind == "storage":
        return f"Declare it with BindingType.storage(read_only={not binding.writable})."
    if binding.kind == "uniform":
        return "Declare it with BindingType.uniform()."
    return "This interface binds only buffers. Use kernlet.kernel."


class ComputeKernel:
    """A compiled shader. `kernel` is the kernlet kernel behind it."""

    def __init__(self, kernel: kl.Kernel, bindings: list[kl.Binding]) -> None:
        self.kernel = kernel
        self._bindings = bindings
        self._names = list(kernel.bindings)

    def run(self, ctx: Context, groups: Sequence[int], buffers: Sequence[Buffer]) -> None:
        """Queues a launch. `buffers` fill the declared bindings from the lowest index up."""
        ctx._require(self.kernel.device)
        if len(buffers) != len(self._bindings) or not all(isinstance(b, Buffer) for b in buffers):
            raise kl.ArgumentError(
                f"{self.kernel.label}: it takes a Buffer for each of its {len(self._bindings)} "
                f"declared bindings, but got [{', '.join(type(b).__name__ for b in buffers)}]."
            )
        given = {
            binding.name: _webgpu.as_argument(binding, buffer.buffer)
            for binding, buffer in zip(self._bindings, buffers, strict=True)
        }
        # By position, since a binding may be called `groups`.
        self.kernel(*map(given.get, self._names), groups=groups)

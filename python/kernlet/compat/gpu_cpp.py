"""gpu.cpp's Python module: `from kernlet.compat import gpu_cpp`."""

from __future__ import annotations

import dataclasses
import enum
import functools
import operator
from collections.abc import Callable, Generator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

import kernlet as kl

from . import _webgpu

__all__ = [
    "SPIRV",
    "WGSL",
    "Binding",
    "Context",
    "Future",
    "Kernel",
    "NumType",
    "Tensor",
    "create_kernel",
    "create_tensor",
    "dispatch_kernel",
    "f16",
    "f32",
    "i32",
    "read",
    "read_write",
    "tensor",
    "to_gpu",
    "to_numpy",
    "wait",
]

T = TypeVar("T")


class NumType(enum.IntEnum):
    f16 = 0
    f32 = 1
    i32 = 2


f16, f32, i32 = NumType.f16, NumType.f32, NumType.i32

_DTYPES: dict[NumType, np.dtype[Any]] = {
    f16: np.dtype(np.float16),
    f32: np.dtype(np.float32),
    i32: np.dtype(np.int32),
}
_TYPES = {dtype: number_type for number_type, dtype in _DTYPES.items()}


class Context:
    """The default device, as `device`. Its features are on whether asked for or not."""

    def __init__(self, *, shader_f16: bool = False, spirv: bool = False) -> None:
        self.device = kl.Device()
        if shader_f16 and "f16" not in self.device.features:
            raise kl.DeviceError(
                f"{self.device.id} lacks f16. Set KERNLET_DEVICE to another device, such as cpu."
            )


class WGSL:
    """A shader whose {{workgroupSize}} and {{precision}} are filled in."""

    def __init__(
        self, code: str, workgroup_size: Sequence[int] = (256, 1, 1), precision: NumType = f32
    ) -> None:
        self._workgroup_size = _shape(workgroup_size)
        code = code.replace("{{workgroupSize}}", ", ".join(map(str, self._workgroup_size)))
        code = code.replace("{{precision}}", _number_type(precision).name)
        self.code = "enable f16;\n" + code if precision == f16 else code
        self.label = "kernel"
        self.entry_point = "main"

    @property
    def workgroup_size(self) -> list[int]:
        return list(self._workgroup_size)


class SPIRV:
    def __init__(self, words: Sequence[int]) -> None:
        self.words = [operator.index(word) for word in words]
        self.label = "kernel"
        self.entry_point = "main"


@dataclasses.dataclass(frozen=True)
class Tensor:
    """`buffer` is the kernlet buffer behind it."""

    buffer: kl.Buffer

    @property
    def shape(self) -> list[int]:
        return list(self.buffer.shape)

    @property
    def dtype(self) -> NumType:
        return _TYPES[self.buffer.dtype]


@dataclasses.dataclass(frozen=True)
class Binding:
    _tensor: Tensor
    _writable: bool


@dataclasses.dataclass(frozen=True)
class Kernel:
    """A shader with its bindings, parameters and workgroups. It may be dispatched many times."""

    _launch: Callable[[], kl.Future[None]]


class Future(Generic[T]):
    """Pass it to `wait`, or await it."""

    def __init__(self, future: kl.Future[T]) -> None:
        self._future = future

    def _poll(self) -> bool:
        return self._future.done()

    def _result(self) -> T:
        return self._future.wait()

    def __await__(self) -> Generator[Any, None, T]:
        return self._future.__await__()


def create_tensor(context: Context, shape: Sequence[int], dtype: NumType) -> Tensor:
    """A tensor of zeros."""
    return Tensor(context.device.zeros(_shape(shape), _DTYPES[_number_type(dtype)]))


def tensor(context: Context, array: NDArray[Any]) -> Tensor:
    """A copy of a C-contiguous array of float16, float32 or int32."""
    _check_array(array)
    _shape(array.shape)
    return Tensor(context.device.array(array))


def read(tensor: Tensor) -> Binding:
    return Binding(tensor, False)


def read_write(tensor: Tensor) -> Binding:
    return Binding(tensor, True)


def create_kernel(
    context: Context,
    shader: WGSL | SPIRV,
    bindings: Sequence[Binding],
    workgroups: Sequence[int] = (1, 1, 1),
    parameters: bytes = b"",
) -> Kernel:
    """`bindings` fill @binding(0) and up. `parameters` is the uniform after the last of them."""
    groups = _shape(workgroups)
    kernel = _compile(context.device, shader)
    data = bytes(memoryview(parameters))
    declared = _webgpu.bindings_at(kernel, range(len(bindings) + bool(data)))
    given: dict[str, object] = {
        target.name: _tensor_argument(kernel, target, binding)
        for target, binding in zip(declared, bindings, strict=False)
    }
    if data:
        given[declared[-1].name] = _uniform_argument(kernel, declared[-1], data)
    launch = functools.partial(kernel, *map(given.get, kernel.bindings))
    launch(groups=0)  # Runs nothing, and reports now what would not fit at each dispatch.
    return Kernel(functools.partial(launch, groups=groups))


def dispatch_kernel(context: Context, kernel: Kernel) -> Future[None]:
    return Future(kernel._launch())


def wait(future: Future[T]) -> T:
    return future._result()


def to_gpu(context: Context, tensor: Tensor, array: NDArray[Any]) -> None:
    """Overwrites `tensor` in queue order."""
    _check_array(array)
    if array.dtype != tensor.buffer.dtype:
        raise kl.ArgumentError("array and tensor dtypes differ")
    tensor.buffer.write(array)


def to_numpy(context: Context, tensor: Tensor) -> Future[NDArray[Any]]:
    return Future(tensor.buffer.read())


def _shape(dimensions: Sequence[int]) -> list[int]:
    if len(dimensions) > 8:
        raise kl.ArgumentError("tensor rank exceeds 8")
    lengths = [operator.index(length) for length in dimensions]
    if any(length < 0 for length in lengths):
        raise kl.ArgumentError("tensor dimensions cannot be negative")
    return lengths


def _number_type(value: object) -> NumType:
    if not isinstance(value, NumType):
        raise kl.ArgumentError(f"unknown numeric type {value!r}: pass f16, f32 or i32")
    return value


def _check_array(array: object) -> None:
    if not isinstance(array, np.ndarray):
        raise kl.ArgumentError(f"array must be a NumPy array, not a {type(array).__name__}")
    if not array.flags.c_contiguous:
        raise kl.ArgumentError("array must be C-contiguous")
    if array.dtype not in _TYPES:
        raise kl.ArgumentError("array dtype must be float16, float32, or int32")


def _compile(device: kl.Device, shader: object) -> kl.Kernel:
    if isinstance(shader, WGSL):
        return device.kernel(shader.code, shader.entry_point, language="wgsl", label=shader.label)
    if isinstance(shader, SPIRV):
        return device.kernel(shader.words, shader.entry_point, label=shader.label)
    raise kl.ArgumentError(f"shader must be a WGSL or a SPIRV, not a {type(shader).__name__}")


def _tensor_argument(kernel: kl.Kernel, target: kl.Binding, binding: object) -> kl.Buffer:
    if not isinstance(binding, Binding):
        raise kl.ArgumentError(
            f"a binding must be read(tensor) or read_write(tensor), not a {type(binding).__name__}"
        )
    if target.writable and not binding._writable:
        raise kl.ArgumentError(
            f"{kernel.label}: the shader has {_webgpu.declaration(target)}, but the tensor is "
            "bound with read().\nBind it with read_write()."
        )
    buffer = binding._tensor.buffer
    # No tensor holds u32, so any may stand for it.
    if target.dtype is not None and target.dtype.base not in _TYPES:
        return _webgpu.as_bytes(buffer)
    return _webgpu.as_argument(target, buffer)


def _uniform_argument(kernel: kl.Kernel, target: kl.Binding, data: bytes) -> bytes:
    if target.kind != "uniform":
        raise kl.ArgumentError(
            f"{kernel.label}: parameters fill the uniform after the last binding, but the shader "
            f"has {_webgpu.declaration(target)} there.\nBind a tensor to it."
        )
    return data[: target.min_size].ljust(target.min_size, b"\0")

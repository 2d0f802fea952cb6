"""From source to a pipeline: libraries, functions and their constants."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import ml_dtypes
import numpy as np

import kernlet as kl

from . import _constants as c
from ._foundation import Descriptor, DeviceObject, NSError, Outcome, Range, setting
from ._pointer import memory_at

if TYPE_CHECKING:
    from ._device import MTLDevice

__all__ = [
    "MTLCompileOptions",
    "MTLComputePipelineDescriptor",
    "MTLComputePipelineState",
    "MTLFunction",
    "MTLFunctionConstantValues",
    "MTLFunctionDescriptor",
    "MTLLibrary",
]

Constants: TypeAlias = dict[str | int, Any]

# kernlet compiles one kernel at a time, which for a large library would take minutes.
_MOST_COMPILED_AT_ONCE = 8

_SCALARS: dict[int, Any] = {
    c.MTLDataTypeFloat: np.float32,
    c.MTLDataTypeHalf: np.float16,
    c.MTLDataTypeInt: np.int32,
    c.MTLDataTypeUInt: np.uint32,
    c.MTLDataTypeShort: np.int16,
    c.MTLDataTypeUShort: np.uint16,
    c.MTLDataTypeChar: np.int8,
    c.MTLDataTypeUChar: np.uint8,
    c.MTLDataTypeBool: np.bool_,
    c.MTLDataTypeLong: np.int64,
    c.MTLDataTypeULong: np.uint64,
    c.MTLDataTypeBFloat: ml_dtypes.bfloat16,
}
# A scalar's vectors of 2, 3 and 4 follow it.
_DATA_TYPES = {
    first + lanes - 1: (np.dtype(scalar), lanes)
    for first, scalar in _SCALARS.items()
    for lanes in range(1, 5)
}


def library_error(problem: object, code: int = c.MTLLibraryErrorCompileFailure) -> NSError:
    return NSError(c.MTLLibraryErrorDomain, code, problem)


class MTLCompileOptions(Descriptor):
    """Only the macros change what is compiled."""

    preprocessorMacros, setPreprocessorMacros_ = setting(
        "macros", cast("Mapping[str, object] | None", None)
    )
    fastMathEnabled, setFastMathEnabled_ = setting("fast_math", True)
    mathMode, setMathMode_ = setting("math_mode", c.MTLMathModeFast)
    mathFloatingPointFunctions, setMathFloatingPointFunctions_ = setting(
        "math_functions", c.MTLMathFloatingPointFunctionsFast
    )
    languageVersion, setLanguageVersion_ = setting("version", c.MTLLanguageVersion3_2)
    optimizationLevel, setOptimizationLevel_ = setting(
        "optimization", c.MTLLibraryOptimizationLevelDefault
    )
    preserveInvariance, setPreserveInvariance_ = setting("invariance", False)


class MTLFunctionConstantValues(Descriptor):
    def __init__(self) -> None:
        self._values: Constants = {}

    def reset(self) -> None:
        self._values = {}

    def setConstantValue_type_atIndex_(self, value: Any, data_type: int, index: int) -> None:
        self._set(value, data_type, [index])

    def setConstantValue_type_withName_(self, value: Any, data_type: int, name: str) -> None:
        self._set(value, data_type, [name])

    def setConstantValues_type_withRange_(self, values: Any, data_type: int, span: Range) -> None:
        first, count = span
        self._set(values, data_type, list(range(first, first + count)))

    def _set(self, pointer: Any, data_type: int, keys: list[str | int]) -> None:
        if data_type not in _DATA_TYPES:
            raise kl.ArgumentError(
                f"A function constant is a scalar or a vector, but its type is {data_type!r}.\n"
                "Pass one such as MTLDataTypeUInt."
            )
        dtype, lanes = _DATA_TYPES[data_type]
        stride = 4 if lanes == 3 else lanes
        count = max(len(keys) * stride - (stride - lanes), 0)
        numbers = memory_at(pointer, count * dtype.itemsize).view(dtype).tolist()
        values = [
            numbers[i] if lanes == 1 else numbers[i : i + lanes] for i in range(0, count, stride)
        ]
        # A new dict, since a copy of this object shares the old one.
        self._values = self._values | dict(zip(keys, values, strict=True))


class MTLFunctionDescriptor(Descriptor):
    name, setName_ = setting("name", "")
    constantValues, setConstantValues_ = setting(
        "constants", cast("MTLFunctionConstantValues | None", None)
    )

    @classmethod
    def functionDescriptor(cls) -> MTLFunctionDescriptor:
        return cls()


class MTLLibrary(DeviceObject):
    def __init__(self, device: MTLDevice, source: str, options: MTLCompileOptions | None) -> None:
        super().__init__(device)
        self._source = source
        self._defines = dict((options and options.preprocessorMacros()) or {})
        self._kernels: dict[str, kl.Kernel] = {}
        self._names = kl.entries(source, language="msl", defines=self._defines)
        # Programs look for errors here. A kernel with function constants cannot be compiled yet.
        if len(self._names) <= _MOST_COMPILED_AT_ONCE:
            for name in self._names:
                try:
                    self._compile(name, {})
                except kl.CompileError as error:
                    if "function constant" not in str(error):
                        raise

    def functionNames(self) -> list[str]:
        return list(self._names)

    def newFunctionWithName_(self, name: str) -> MTLFunction | None:
        return MTLFunction(self, name, {}) if name in self._names else None

    def newFunctionWithName_constantValues_error_(
        self, name: str, values: MTLFunctionConstantValues | None, error: object
    ) -> Outcome[MTLFunction]:
        constants = values._values if values else {}
        try:
            self._compile(name, constants)
        except kl.CompileError as problem:
            if name not in self._names:
                return None, library_error(problem, c.MTLLibraryErrorFunctionNotFound)
            return None, library_error(problem)
        return MTLFunction(self, name, constants), None

    def newFunctionWithDescriptor_error_(
        self, descriptor: MTLFunctionDescriptor, error: object
    ) -> Outcome[MTLFunction]:
        return self.newFunctionWithName_constantValues_error_(
            descriptor.name(), descriptor.constantValues(), error
        )

    def _compile(self, name: str, constants: Constants) -> kl.Kernel:
        key = repr((name, constants))
        if key not in self._kernels:
            self._kernels[key] = self._device.device.kernel(
                self._source, name, language="msl", constants=constants, defines=self._defines
            )
        return self._kernels[key]


class MTLFunction(DeviceObject):
    def __init__(self, library: MTLLibrary, name: str, constants: Constants) -> None:
        super().__init__(library.device())
        self._library, self._name, self._constants = library, name, constants

    def name(self) -> str:
        return self._name

    def functionType(self) -> int:
        return c.MTLFunctionTypeKernel


class MTLComputePipelineDescriptor(Descriptor):
    computeFunction, setComputeFunction_ = setting("function", cast("MTLFunction | None", None))
    maxTotalThreadsPerThreadgroup, setMaxTotalThreadsPerThreadgroup_ = setting("max_threads", 0)
    (
        threadGroupSizeIsMultipleOfThreadExecutionWidth,
        setThreadGroupSizeIsMultipleOfThreadExecutionWidth_,
    ) = setting("whole_simd_groups", False)
    supportIndirectCommandBuffers, setSupportIndirectCommandBuffers_ = setting("indirect", False)


class MTLComputePipelineState(DeviceObject):
    """`kernel` is the kernlet kernel behind it."""

    def __init__(self, function: MTLFunction, max_threads: int = 0) -> None:
        super().__init__(function.device())
        self.kernel = function._library._compile(function._name, function._constants)
        self._bindings = list(self.kernel.bindings.values())
        most = self.kernel.max_group_size
        self._max_threads = min(max_threads or most, most)

    def maxTotalThreadsPerThreadgroup(self) -> int:
        return self._max_threads

    def threadExecutionWidth(self) -> int:
        return 32

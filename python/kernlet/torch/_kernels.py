"""One source's kernels: one for each device and each choice of dtypes."""

from __future__ import annotations

import inspect
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from kernlet import ArgumentError, CompileError, Device, Kernel, _core, _source

_LANGUAGES = ("wgsl", "glsl", "msl", "slang")
_TYPE_NAMES: dict[Any, tuple[str | None, ...]] = {
    torch.bool: (None, None, "bool", None),
    torch.int8: (None, "int8_t", "char", "int8_t"),
    torch.int16: ("i16", "int16_t", "short", "int16_t"),
    torch.int32: ("i32", "int", "int", "int"),
    torch.int64: ("i64", "int64_t", "long", "int64_t"),
    torch.uint8: (None, "uint8_t", "uchar", "uint8_t"),
    torch.uint16: ("u16", "uint16_t", "ushort", "uint16_t"),
    torch.uint32: ("u32", "uint", "uint", "uint"),
    torch.uint64: ("u64", "uint64_t", "ulong", "uint64_t"),
    torch.float16: ("f16", "float16_t", "half", "half"),
    torch.bfloat16: (None, "bfloat16_t", "bfloat", None),
    torch.float32: ("f32", "float", "float", "float"),
    torch.float64: ("f64", "double", None, "double"),
    torch.complex64: ("vec2f", "vec2", "float2", "float2"),
    torch.complex128: ("vec2<f64>", "dvec2", None, "double2"),
}


class Choice(NamedTuple):
    kernel: Kernel
    direct: Callable[..., object]
    """Launches it, or returns NotImplemented for tensors that need PyTorch's dispatcher."""


class Kernels:
    def __init__(
        self, source: _source.Source, entry: str | None, types: object, options: Mapping[str, Any]
    ) -> None:
        known = list(inspect.signature(_source.request).parameters)[2:]
        if unknown := sorted(options.keys() - known):
            raise ArgumentError(
                f"There is no option '{unknown[0]}'.\nThe options are: types, {', '.join(known)}."
            )
        if not isinstance(types, Mapping) or not all(
            isinstance(text, str) for text in (*types, *types.values())
        ):
            raise ArgumentError(f'types must be a dict such as {{"T": "x"}}, but it is {types!r}.')
        self.types: dict[str, str] = dict(types)
        self._request = _source.request(source, entry, **options)
        self._language = _core.language_of(self._request)
        if types and self._language == "spirv":
            raise ArgumentError("SPIR-V has no macros for types.\nMake an op for each dtype.")
        if twice := sorted(types.keys() & self._request.defines.keys()):
            raise ArgumentError(f"Both types and defines give '{twice[0]}'.\nRemove one.")
        # For each of `types`, its binding's position and name. Only a compiled kernel tells them.
        self._places: list[tuple[int, str]] = []
        self._choices: dict[tuple[Any, ...], Choice] = {}
        self.operators: dict[object, Any] = {}

    def choose(self, args: Sequence[Any], named: Mapping[str, Any]) -> Choice:
        """The kernel for a launch's arguments."""
        try:
            for first in args or named.values():
                if isinstance(first, Tensor):
                    key: tuple[Any, ...] = (first.device,)
                    for position, name in self._places:
                        key += ((args[position] if position < len(args) else named[name]).dtype,)
                    return self._choices[key]
        except (AttributeError, KeyError):
            pass
        return self._choose_slowly(args, named)

    def _choose_slowly(self, args: Sequence[Any], named: Mapping[str, Any]) -> Choice:
        tensors = [value for value in (*args, *named.values()) if isinstance(value, Tensor)]
        if not tensors:
            raise ArgumentError(
                "An op runs on the device of its tensors, but no argument is one.\n"
                "Pass tensors, or launch a plain kernel."
            )
        where = tensors[0].device
        if self.types and not self._places:
            self._places = self._find_places(where, tensors, named)
        dtypes = [_dtype_at(*place, args, named) for place in self._places]
        key = (where, *dtypes)
        if key not in self._choices:
            kernel = self._compile(where, dtypes)
            self._choices[key] = Choice(kernel, kernel._as_operator())
        return self._choices[key]

    def _find_places(
        self, where: Any, tensors: list[Any], named: Mapping[str, Any]
    ) -> list[tuple[int, str]]:
        """Compiles with the tensors' dtypes in turn, until the source takes them."""
        given = list(dict.fromkeys(tensor.dtype for tensor in tensors))
        guesses = [
            [named[name].dtype] if isinstance(named.get(name), Tensor) else given
            for name in self.types.values()
        ]
        errors = []
        for dtypes in itertools.product(*guesses):
            try:
                names = list(self._compile(where, dtypes).bindings)
            except (ArgumentError, CompileError) as error:
                errors.append(error)
                continue
            if unknown := [name for name in self.types.values() if name not in names]:
                raise ArgumentError(
                    f"types names '{unknown[0]}', which is no binding.\n"
                    f"The bindings are: {', '.join(names)}."
                )
            return [(names.index(name), name) for name in self.types.values()]
        raise errors[0]

    def _compile(self, where: Any, dtypes: Sequence[Any]) -> Kernel:
        defines: dict[str, str] = {}
        for (macro, binding), dtype in zip(self.types.items(), dtypes, strict=True):
            names = dict(zip(_LANGUAGES, _TYPE_NAMES.get(dtype, ()), strict=False))
            if not (name := names.get(self._language.replace("hlsl", "slang"))):
                others = " or ".join(language.upper() for language in names if names[language])
                raise ArgumentError(
                    f"'{binding}' is {dtype}, for which {self._language.upper()} has no type.\n"
                    f"Convert the tensor{f', or write the kernel in {others}' if others else ''}."
                )
            defines[macro] = name
        # As in "rms<T>", which instantiates a template.
        entry = re.sub(
            r"(?<=[<, ])\w+", lambda word: defines.get(word[0], word[0]), self._request.entry
        )
        request = self._request._replace(entry=entry, defines=self._request.defines | defines)
        return _core.compile(_device_for(where), request)


def _dtype_at(position: int, name: str, args: Sequence[Any], named: Mapping[str, Any]) -> Any:
    value = args[position] if position < len(args) else named.get(name)
    if not isinstance(value, Tensor):
        given = "missing" if value is None else f"a {type(value).__name__}"
        raise ArgumentError(f"types takes a dtype from '{name}', which is {given}.\nPass a tensor.")
    return value.dtype


def _device_for(where: Any) -> Device:
    if where.type not in ("cpu", "cuda", "meta"):
        raise ArgumentError(f"A tensor is on {where}.\nMove it to a CUDA device or the CPU.")
    # For meta and fake tensors only the bindings count, and `cpu` is always there to tell them.
    return Device(str(where) if where.type == "cuda" and torch.cuda.is_available() else "cpu")

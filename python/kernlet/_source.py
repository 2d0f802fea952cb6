"""Turns the arguments of `kernel` into plain data for the C++ library."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._errors import ArgumentError

PathLike: TypeAlias = "str | os.PathLike[str]"
Source: TypeAlias = (
    "str | os.PathLike[str] | bytes | bytearray | memoryview | Sequence[int] | np.ndarray[Any, Any]"
)
Constants: TypeAlias = "Mapping[str, Any] | Mapping[int, Any] | Mapping[str | int, Any]"
Debug: TypeAlias = "bool | str | Iterable[str] | None"


class Request(NamedTuple):
    """All that decides a kernel. With no `code`, it is read from `path`."""

    code: bytes | None
    binary: bool
    path: str
    includes: dict[str, bytes]
    entry: str
    language: str
    constants: dict[str, bool | int | float | list[float]]
    defines: dict[str, str]
    include_dirs: list[str]
    checked: bool
    label: str
    exact: bool | None
    debug: bool | list[str]
    subgroup_size: int


def request(
    source: Source,
    entry: str | None = None,
    language: str | None = None,
    constants: Constants | None = None,
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[PathLike] | None = (),
    checked: bool = False,
    label: str | None = None,
    exact: bool | None = None,
    debug: Debug = False,
    subgroup_size: int | None = None,
) -> Request:
    is_file = isinstance(source, os.PathLike)
    if isinstance(include_dirs, str | os.PathLike):
        include_dirs = [include_dirs]
    return Request(
        code=None if is_file else _code(source),
        binary=not is_file and not isinstance(source, str),
        path=os.fspath(source) if isinstance(source, os.PathLike) else "",
        includes={},
        entry=_text("entry", entry),
        language=_text("language", language).lower(),
        constants={name: _constant(name, value) for name, value in _items("constants", constants)},
        defines={name: _define(value) for name, value in _items("defines", defines)},
        include_dirs=[os.fspath(folder) for folder in include_dirs or ()],
        checked=bool(checked),
        label=_text("label", label),
        exact=None if exact is None else bool(exact),
        debug=_checks(debug),
        subgroup_size=_subgroup_size(subgroup_size),
    )


def _code(source: Source) -> bytes:
    if isinstance(source, str):
        return source.encode(errors="replace")
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    words = np.asarray(source)
    if words.ndim == 1 and words.dtype == np.uint8:
        return words.tobytes()
    if words.ndim == 1 and words.dtype.kind in "iu":
        narrow = words.astype(np.uint32)
        if words.itemsize == 4 or np.array_equal(narrow, words):
            return narrow.tobytes()
    raise ArgumentError(
        "A kernel's source is text, a pathlib.Path, or SPIR-V as bytes or 32-bit words, "
        f"but this is a {type(source).__name__} that is none of them."
    )


def _text(name: str, value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    raise ArgumentError(f"{name} must be a str, but it is {value!r}.")


def _checks(debug: Debug) -> bool | list[str]:
    if not isinstance(debug, Iterable):
        return bool(debug)
    names = [debug] if isinstance(debug, str) else debug
    return sorted({_text("Each check in debug", name) for name in names})


def _subgroup_size(size: object) -> int:
    if size is None:
        return 0
    if isinstance(size, int | np.integer) and not isinstance(size, bool) and 0 < size < 2**32:
        return int(size)
    raise ArgumentError(f"subgroup_size must be a count of threads or None, but it is {size!r}.")


def _items(name: str, mapping: object) -> list[tuple[str, object]]:
    if mapping is None or isinstance(mapping, Mapping):
        return [(str(key), value) for key, value in (mapping or {}).items()]
    raise ArgumentError(f"{name} must be a dict, but it is {mapping!r}.")


def _constant(name: str, value: object) -> bool | int | float | list[float]:
    numbers = np.asarray(value)
    if numbers.dtype.kind not in "biuf" or numbers.ndim > 1:
        raise ArgumentError(
            f"The constant '{name}' must be a bool or a number of up to 64 bits, not {value!r}."
        )
    return [float(number) for number in numbers] if numbers.ndim else numbers.item()


def _define(value: object) -> str:
    # As for a compiler's -DNAME, a name with no value is 1. `#if` takes 1 and 0 in any language.
    if value is None or isinstance(value, bool):
        return "0" if value is False else "1"
    return str(value)

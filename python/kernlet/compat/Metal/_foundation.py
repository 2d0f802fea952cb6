"""Objective-C's objects and errors, and the C structs that Metal's calls take."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

if TYPE_CHECKING:
    from ._device import MTLDevice

__all__ = [
    "MTLOrigin",
    "MTLOriginMake",
    "MTLRegion",
    "MTLRegionMake1D",
    "MTLRegionMake2D",
    "MTLRegionMake3D",
    "MTLSize",
    "MTLSizeMake",
    "NSError",
    "NSMakeRange",
    "NSRange",
]

T = TypeVar("T")
Object = TypeVar("Object", bound="NSObject")
Outcome: TypeAlias = "tuple[T, None] | tuple[None, NSError]"


def setting(name: str, default: T) -> tuple[Callable[[Any], T], Callable[[Any, T], None]]:
    """An Objective-C property: the methods `name()` and `setName_(value)`."""

    def get(self: Any) -> T:
        value: T = vars(self).get(f"_{name}", default)
        return value

    def put(self: Any, value: T) -> None:
        vars(self)[f"_{name}"] = value

    return get, put


class NSObject:
    label, setLabel_ = setting("label", cast("str | None", None))

    def retain(self: Object) -> Object:
        return self

    autorelease = retain

    def release(self) -> None:
        """Python frees the object with its last reference."""


class Descriptor(NSObject):
    """An object that programs make themselves."""

    @classmethod
    def alloc(cls: type[Object]) -> Object:
        return cls()

    new = alloc

    def init(self: Object) -> Object:
        return self

    def copy(self: Object) -> Object:
        return copy.copy(self)


class DeviceObject(NSObject):
    """An object that a device makes."""

    def __init__(self, device: MTLDevice) -> None:
        self._device = device

    def device(self) -> MTLDevice:
        return self._device


class NSError(NSObject):
    def __init__(self, domain: str, code: int, description: object) -> None:
        self._domain, self._code, self._description = domain, code, str(description)

    def domain(self) -> str:
        return self._domain

    def code(self) -> int:
        return self._code

    def localizedDescription(self) -> str:
        return self._description

    def userInfo(self) -> dict[str, str]:
        return {"NSLocalizedDescription": self._description}

    def description(self) -> str:
        return f'Error Domain={self._domain} Code={self._code} "{self._description}"'

    def __repr__(self) -> str:
        return self.description()


class Struct:
    """As in PyObjC, a struct is also a sequence, and a tuple may stand for it."""

    def __iter__(self) -> Iterator[Any]:
        return iter(vars(self).values())

    def __len__(self) -> int:
        return len(vars(self))

    def __getitem__(self, index: int) -> Any:
        return tuple(self)[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Struct | tuple) and tuple(self) == tuple(other)


@dataclasses.dataclass(eq=False)
class MTLSize(Struct):
    width: int = 0
    height: int = 0
    depth: int = 0


@dataclasses.dataclass(eq=False)
class MTLOrigin(Struct):
    x: int = 0
    y: int = 0
    z: int = 0


@dataclasses.dataclass(eq=False)
class MTLRegion(Struct):
    origin: MTLOrigin = dataclasses.field(default_factory=MTLOrigin)
    size: MTLSize = dataclasses.field(default_factory=MTLSize)


@dataclasses.dataclass(eq=False)
class NSRange(Struct):
    location: int = 0
    length: int = 0


Size: TypeAlias = MTLSize | tuple[int, int, int]
Range: TypeAlias = NSRange | tuple[int, int]
Region: TypeAlias = MTLRegion | tuple[tuple[int, int, int], tuple[int, int, int]]

MTLSizeMake, MTLOriginMake, NSMakeRange = MTLSize, MTLOrigin, NSRange


def MTLRegionMake1D(x: int, width: int) -> MTLRegion:
    return MTLRegionMake3D(x, 0, 0, width, 1, 1)


def MTLRegionMake2D(x: int, y: int, width: int, height: int) -> MTLRegion:
    return MTLRegionMake3D(x, y, 0, width, height, 1)


def MTLRegionMake3D(x: int, y: int, z: int, width: int, height: int, depth: int) -> MTLRegion:
    return MTLRegion(MTLOrigin(x, y, z), MTLSize(width, height, depth))

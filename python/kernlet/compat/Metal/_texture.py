"""Textures and samplers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

import kernlet as kl

from . import _constants as c
from ._buffer import MTLResource, storage_mode
from ._foundation import Descriptor, DeviceObject, Region, setting
from ._pointer import memory_at

if TYPE_CHECKING:
    from ._device import MTLDevice

__all__ = ["MTLSamplerDescriptor", "MTLSamplerState", "MTLTexture", "MTLTextureDescriptor"]

T = TypeVar("T")

_FORMATS = {
    number: name.removeprefix("MTLPixelFormat").lower().replace("_", "-")
    for name, number in vars(c).items()
    if name.startswith("MTLPixelFormat")
}
_DIMENSIONS = {
    c.MTLTextureType1D: "1d",
    c.MTLTextureType2D: "2d",
    c.MTLTextureType2DArray: "2d_array",
    c.MTLTextureTypeCube: "cube",
    c.MTLTextureType3D: "3d",
}
_FILTERS = {c.MTLSamplerMinMagFilterNearest: "nearest", c.MTLSamplerMinMagFilterLinear: "linear"}
_ADDRESSES = {
    c.MTLSamplerAddressModeClampToEdge: "clamp",
    c.MTLSamplerAddressModeRepeat: "repeat",
    c.MTLSamplerAddressModeMirrorRepeat: "mirror",
    c.MTLSamplerAddressModeClampToZero: "border",
}


def _look_up(table: dict[int, str], number: int, what: str) -> str:
    if number not in table:
        known = ", ".join(f"{name} ({key})" for key, name in table.items())
        raise kl.ArgumentError(f"kernlet has no {what} {number!r}. It has: {known}.")
    return table[number]


class MTLTextureDescriptor(Descriptor):
    textureType, setTextureType_ = setting("type", c.MTLTextureType2D)
    pixelFormat, setPixelFormat_ = setting("format", c.MTLPixelFormatRGBA8Unorm)
    width, setWidth_ = setting("width", 1)
    height, setHeight_ = setting("height", 1)
    depth, setDepth_ = setting("depth", 1)
    arrayLength, setArrayLength_ = setting("layers", 1)
    mipmapLevelCount, setMipmapLevelCount_ = setting("levels", 1)
    usage, setUsage_ = setting("usage", c.MTLTextureUsageShaderRead)
    resourceOptions, setResourceOptions_ = setting("options", c.MTLResourceStorageModeShared)

    def storageMode(self) -> int:
        return storage_mode(self.resourceOptions())

    def setStorageMode_(self, mode: int) -> None:
        others = self.resourceOptions() & ~c.MTLResourceStorageModeMask
        self.setResourceOptions_(others | mode << c.MTLResourceStorageModeShift)

    @classmethod
    def texture2DDescriptorWithPixelFormat_width_height_mipmapped_(
        cls, pixel_format: int, width: int, height: int, mipmapped: bool
    ) -> MTLTextureDescriptor:
        descriptor = cls()
        descriptor.setPixelFormat_(pixel_format)
        descriptor.setWidth_(width)
        descriptor.setHeight_(height)
        descriptor.setMipmapLevelCount_(int(max(width, height)).bit_length() if mipmapped else 1)
        return descriptor


class MTLTexture(MTLResource):
    """`texture` is the kernlet texture behind it."""

    def __init__(self, device: MTLDevice, descriptor: MTLTextureDescriptor) -> None:
        super().__init__(device, descriptor.resourceOptions())
        d = descriptor.copy()
        self.width, self.height, self.depth = d.width, d.height, d.depth
        self.arrayLength, self.mipmapLevelCount = d.arrayLength, d.mipmapLevelCount
        self.textureType, self.pixelFormat, self.usage = d.textureType, d.pixelFormat, d.usage

        dimension = _look_up(_DIMENSIONS, d.textureType(), "texture type")
        images = {"2d_array": [d.arrayLength()], "cube": [6], "3d": [d.depth()]}.get(dimension, [])
        self._images = images[0] if images else 1
        self.texture = device.device.texture(
            shape=[d.width()] if dimension == "1d" else [*images, d.height(), d.width()],
            format=_look_up(_FORMATS, d.pixelFormat(), "pixel format"),
            dimension=dimension,
            mip_levels=d.mipmapLevelCount(),
        )

    def replaceRegion_mipmapLevel_withBytes_bytesPerRow_(
        self, region: Region, level: int, pointer: Any, row_size: int
    ) -> None:
        self.replaceRegion_mipmapLevel_slice_withBytes_bytesPerRow_bytesPerImage_(
            region, level, 0, pointer, row_size, 0
        )

    def replaceRegion_mipmapLevel_slice_withBytes_bytesPerRow_bytesPerImage_(
        self, region: Region, level: int, layer: int, pointer: Any, row_size: int, image_size: int
    ) -> None:
        texels = self.texture.numpy(level)
        part = self._part(texels, region, level, layer)
        part[...] = _strided(pointer, part.shape, row_size, image_size)
        self.texture.write(texels, level)

    def getBytes_bytesPerRow_fromRegion_mipmapLevel_(
        self, pointer: T, row_size: int, region: Region, level: int
    ) -> T | bytearray:
        return self.getBytes_bytesPerRow_bytesPerImage_fromRegion_mipmapLevel_slice_(
            pointer, row_size, 0, region, level, 0
        )

    def getBytes_bytesPerRow_bytesPerImage_fromRegion_mipmapLevel_slice_(
        self, pointer: T, row_size: int, image_size: int, region: Region, level: int, layer: int
    ) -> T | bytearray:
        """Fills and returns `pointer`, or new bytes if that is None."""
        part = self._part(self.texture.numpy(level), region, level, layer)
        images, rows, row = part.shape
        size = images * (image_size or rows * (row_size or row))
        result = bytearray(size) if pointer is None else pointer
        target = _strided(result, part.shape, row_size, image_size)
        if not target.flags.writeable:
            raise kl.ArgumentError("getBytes needs writable memory. Pass a bytearray or an array.")
        target[...] = part
        return result

    def _part(self, texels: NDArray[Any], region: Region, level: int, layer: int) -> NDArray[Any]:
        """A view of the region's bytes, as (image, row, byte)."""
        images = self._images >> level if self.texture.dimension == "3d" else self._images
        extent = [
            max(length, 1) for length in (images, self.height() >> level, self.width() >> level)
        ]
        (x, y, z), (width, height, depth) = region
        spans = [(z + layer, depth), (y, height), (x, width)]
        if not all(0 <= a <= a + n <= end for (a, n), end in zip(spans, extent, strict=True)):
            raise kl.ArgumentError(
                f"{region} of slice {layer} lies outside level {level}, whose size is "
                f"{tuple(reversed(extent))}."
            )
        texel_size = texels.nbytes // int(np.prod(extent))
        rows = texels.view(np.uint8).reshape(extent[0], extent[1], -1)
        first = z + layer
        return rows[
            first : first + depth, y : y + height, x * texel_size : (x + width) * texel_size
        ]


def _strided(pointer: Any, shape: tuple[int, ...], row_size: int, image_size: int) -> NDArray[Any]:
    images, rows, row = shape
    row_size = row_size or row
    image_size = image_size or rows * row_size
    if row_size < row or (images > 1 and image_size < rows * row_size):
        raise kl.ArgumentError(
            f"The region has {rows} rows of {row} bytes, but bytesPerRow is {row_size} and "
            f"bytesPerImage is {image_size}."
        )
    size = (images - 1) * image_size + (rows - 1) * row_size + row if all(shape) else 0
    return np.ndarray(shape, np.uint8, memory_at(pointer, size), 0, (image_size, row_size, 1))


class MTLSamplerDescriptor(Descriptor):
    minFilter, setMinFilter_ = setting("min_filter", c.MTLSamplerMinMagFilterNearest)
    magFilter, setMagFilter_ = setting("mag_filter", c.MTLSamplerMinMagFilterNearest)
    mipFilter, setMipFilter_ = setting("mip_filter", c.MTLSamplerMipFilterNotMipmapped)
    sAddressMode, setSAddressMode_ = setting("s", c.MTLSamplerAddressModeClampToEdge)
    tAddressMode, setTAddressMode_ = setting("t", c.MTLSamplerAddressModeClampToEdge)
    rAddressMode, setRAddressMode_ = setting("r", c.MTLSamplerAddressModeClampToEdge)
    normalizedCoordinates, setNormalizedCoordinates_ = setting("normalized", True)


class MTLSamplerState(DeviceObject):
    def __init__(self, device: MTLDevice, descriptor: MTLSamplerDescriptor) -> None:
        super().__init__(device)
        self._descriptor = descriptor.copy()
        self._sampler = kl.Sampler(
            _look_up(_FILTERS, descriptor.magFilter(), "filter"),
            [
                _look_up(_ADDRESSES, mode, "address mode")
                for mode in (
                    descriptor.sAddressMode(),
                    descriptor.tAddressMode(),
                    descriptor.rAddressMode(),
                )
            ],
        )

    def _for_textures(self, textures: list[kl.Texture]) -> kl.Sampler:
        """A kernlet sampler has one filter. Those that matter must agree."""
        d = self._descriptor
        mipmapped = any(texture.mip_levels > 1 for texture in textures)
        if (
            not d.normalizedCoordinates()
            or d.minFilter() != d.magFilter()
            or (mipmapped and d.mipFilter() != d.magFilter() + c.MTLSamplerMipFilterNearest)
        ):
            raise kl.ArgumentError(
                "A sampler state has normalized coordinates and one filter.\n"
                "Set its filters alike, or declare a constexpr sampler in the shader."
            )
        return self._sampler

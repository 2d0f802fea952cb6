"""MLX's custom Metal kernels, on `cuda` and `cpu`. Only `install` needs MLX itself."""

from __future__ import annotations

import importlib
from typing import Any

from kernlet import Device

from ._kernel import MetalKernel, metal_kernel, replaced

__all__ = ["MetalKernel", "install", "metal_kernel"]


def install(*, pretend: bool = False) -> None:
    """Make `mx.fast.metal_kernel` kernlet's. Call it before importing what defines kernels.

    Many libraries use their kernels only if MLX says that it has Metal. With `pretend` it says so,
    `mx.gpu` names MLX's default device, and `mx.compile` is off, since no kernel can run inside it.
    """
    mx: Any = importlib.import_module("mlx.core")
    if not replaced:
        replaced.append(mx.fast.metal_kernel)
    mx.fast.metal_kernel = metal_kernel
    if not pretend or mx.metal.is_available():
        return
    own_info = mx.device_info
    memory = Device("cpu").limits["memory_size"]
    sizes = ("memory_size", "max_buffer_length", "max_recommended_working_set_size")

    def device_info(*device: object, **named: object) -> dict[str, Any]:
        """With the sizes that code for Metal expects."""
        return {**dict.fromkeys(sizes, memory), **own_info(*device, **named)}

    mx.device_info = mx.metal.device_info = device_info
    mx.metal.is_available = lambda: True
    mx.gpu = mx.default_device().type
    mx.disable_compile()

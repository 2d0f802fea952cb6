"""What the interfaces built on WebGPU share: untyped buffers, bound by index in group 0."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from kernlet import ArgumentError, Binding, Buffer, Kernel


def declaration(binding: Binding) -> str:
    """Such as "@binding(1) 'y' (read-write storage)", for errors."""
    return f"@binding({binding.index}) '{binding.name}' ({access(binding.kind, binding.writable)})"


def access(kind: str, writable: bool) -> str:
    if kind == "storage":
        return "read-write storage" if writable else "read-only storage"
    return kind


def bindings_at(kernel: Kernel, indices: Collection[int]) -> list[Binding]:
    """The bindings of group 0 with these indices, which must cover all that the entry uses."""
    declared = kernel.bindings.values()
    by_index = {b.index: b for b in declared if b.group == 0 and b.kind != "push_constant"}
    for index in indices:
        if index not in by_index:
            known = ", ".join(map(declaration, by_index.values())) or "none"
            raise ArgumentError(
                f"{kernel.label}: the shader has no @binding({index}) in group 0.\n"
                f"Its bindings are: {known}."
            )
    chosen = [by_index[index] for index in indices]
    for binding in declared:
        if binding.used and not any(binding is other for other in chosen):
            raise ArgumentError(
                f"{kernel.label}: the shader uses @group({binding.group}) {declaration(binding)}, "
                "but nothing is bound there.\nBind it. This interface binds group 0 only."
            )
    return chosen


def as_argument(binding: Binding, buffer: Buffer) -> Buffer:
    """`buffer` as bytes, as WebGPU sees it, unless the shader names another number type."""
    element = binding.dtype
    if element is not None and element.names is None and element.base != buffer.dtype:
        return buffer  # The launch says which two types differ.
    return as_bytes(buffer)


def as_bytes(buffer: Buffer) -> Buffer:
    return buffer.reshape(buffer.size).view(np.uint8)

"""How buffers, kernels and profiles print."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ._core import Binding, Buffer, Kernel, Profile
from ._errors import Error

_EDGE_ROWS = 3
_MAX_BYTES_READ = 1 << 20
# Printing must not hang on a long kernel.
_SECONDS_TO_WAIT = 0.5


def buffer_text(buffer: Buffer) -> str:
    head = f"Buffer(shape={buffer.shape}, dtype={buffer.dtype}, device='{buffer.device.id}')"
    try:
        return f"{head}\n{_values(buffer)}"
    except TimeoutError:
        return f"{head}\n(queued work is still running)"
    except Error as error:
        return f"{head}\n({type(error).__name__}: {error})"


def _values(buffer: Buffer) -> str:
    if buffer.nbytes <= _MAX_BYTES_READ:
        return np.array2string(buffer.read().wait(_SECONDS_TO_WAIT), threshold=100)
    flat = buffer.reshape(math.prod(buffer.shape))
    first, last = (
        np.array2string(part.read().wait(_SECONDS_TO_WAIT))
        for part in (flat[:_EDGE_ROWS], flat[-_EDGE_ROWS:])
    )
    return f"{first[:-1]} ... {last[1:]}"


def binding_text(binding: Binding) -> str:
    notes = [binding.kind, f"group {binding.group}", f"index {binding.index}"]
    notes += ["writable"] * binding.writable + ["unused"] * (not binding.used)
    return f"{binding.name}: {binding.type} ({', '.join(notes)})"


def kernel_text(kernel: Kernel) -> str:
    """The kernel's bindings, with the layout of each struct."""
    size = kernel.group_size or f"set by the launch, up to {kernel.max_group_size} threads"
    lines = [f"Kernel '{kernel.label}' on {kernel.device.id}, group size {size}"]
    for binding in kernel.bindings.values():
        lines.append(f"  {binding_text(binding)}")
        if binding.dtype is not None and binding.dtype.base.names:
            lines += _field_lines(binding.dtype.base, 0, "    ")
            lines.append(f"    {binding.dtype.base.itemsize:>5}  bytes in all")
    return "\n".join(lines)


def _field_lines(dtype: np.dtype[Any], start: int, indent: str, prefix: str = "") -> list[str]:
    lines = []
    for name, (field, offset, *_) in (dtype.fields or {}).items():
        kind = "struct" if field.base.names else field.base.name
        lines.append(
            f"{indent}{start + offset:>5}  {prefix}{name}: {kind}{list(field.shape) or ''}"
        )
        lines += _field_lines(field.base, start + offset, indent, f"{prefix}{name}.")
    return lines


def profile_text(profile: Profile) -> str:
    try:
        return str(profile)
    except Error as error:
        return f"<Profile: {error}>"

"""How buffers, kernels and profiles print: as text in a terminal, and as HTML in Jupyter."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import numpy as np

from ._core import Binding, Buffer, Kernel, Profile
from ._errors import Error

_EDGE_ROWS = 3
_MAX_BYTES_READ = 1 << 20
# Printing must not hang on a long kernel.
_SECONDS_TO_WAIT = 0.5


def buffer_text(buffer: Buffer) -> str:
    return f"{_buffer_heading(buffer)}\n{_values_or_reason(buffer)}"


def buffer_html(buffer: Buffer) -> str:
    heading, values = escape(_buffer_heading(buffer)), escape(_values_or_reason(buffer))
    return f"<div><code>{heading}</code> {buffer.nbytes:,} bytes<pre>{values}</pre></div>"


def _buffer_heading(buffer: Buffer) -> str:
    return f"Buffer(shape={buffer.shape}, dtype={buffer.dtype}, device='{buffer.device.id}')"


def _values_or_reason(buffer: Buffer) -> str:
    try:
        return _values(buffer)
    except TimeoutError:
        return "(queued work is still running)"
    except Error as error:
        return f"({type(error).__name__}: {error})"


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
    lines = [_kernel_heading(kernel)]
    for binding in kernel.bindings.values():
        lines.append(f"  {binding_text(binding)}")
        lines += [f"    {line}" for line in _layout_lines(binding)]
    return "\n".join(lines)


def kernel_html(kernel: Kernel) -> str:
    rows = [
        (b.name, b.type, b.kind, b.group, b.index, _access(b), "\n".join(_layout_lines(b)))
        for b in kernel.bindings.values()
    ]
    columns = ("name", "type", "kind", "group", "index", "access", "layout")
    return _table(_kernel_heading(kernel), columns, rows)


def _kernel_heading(kernel: Kernel) -> str:
    size = kernel.group_size or f"set by the launch, up to {kernel.max_group_size} threads"
    return f"Kernel '{kernel.label}' on {kernel.device.id}, group size {size}"


def _access(binding: Binding) -> str:
    return "unused" if not binding.used else "writable" if binding.writable else "read-only"


def _layout_lines(binding: Binding) -> list[str]:
    if binding.dtype is None or not binding.dtype.base.names:
        return []
    struct = binding.dtype.base
    return [*_field_lines(struct, 0), f"{struct.itemsize:>5}  bytes in all"]


def _field_lines(dtype: np.dtype[Any], start: int, prefix: str = "") -> list[str]:
    lines = []
    for name, (field, offset, *_) in (dtype.fields or {}).items():
        kind = "struct" if field.base.names else field.base.name
        lines.append(f"{start + offset:>5}  {prefix}{name}: {kind}{list(field.shape) or ''}")
        lines += _field_lines(field.base, start + offset, f"{prefix}{name}.")
    return lines


def profile_text(profile: Profile) -> str:
    try:
        return str(profile)
    except Error as error:
        return f"<Profile: {error}>"


def profile_html(profile: Profile) -> str:
    """The rows of the text table, each with a bar for its share of the time."""
    try:
        _, *lines = str(profile).split("\n")
    except Error:
        return f"<pre>{escape(profile_text(profile))}</pre>"
    rows = [line.rsplit(maxsplit=4) for line in lines]
    bars = [[*row, "█" * round(float(row[-1]) / 5)] for row in rows]
    return _table("Profile", ("name", "calls", "total ms", "mean µs", "%", ""), bars)


def _table(caption: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def row(tag: str, cells: Sequence[object]) -> str:
        start = f'<{tag} style="text-align: left; white-space: pre">'
        return f"<tr>{''.join(f'{start}{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

    head, body = row("th", columns), "".join(row("td", cells) for cells in rows)
    title = f"<caption>{escape(caption)}</caption>"
    return f"<table>{title}<thead>{head}</thead><tbody>{body}</tbody></table>"

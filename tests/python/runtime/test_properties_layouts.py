"""Random structs, written by the host and read by a kernel, and the other way round.

The expected offsets follow the alignment and size rules of the WGSL and Metal specifications.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from hypothesis import HealthCheck, Phase, given, note, settings
from hypothesis import strategies as st

SCALARS = {"f32": np.float32, "i32": np.int32, "u32": np.uint32, "f16": np.float16}
MSL_NAMES = {"f32": "float", "i32": "int", "u32": "uint", "f16": "half"}
MSL_ONLY = {"uchar": np.uint8, "short": np.int16, "long": np.int64}


def round_up(size, alignment):
    return -(-size // alignment) * alignment


@dataclass
class Type:
    """`parts` holds a key, an offset and a Type for each member or element."""

    name: str
    size: int
    alignment: int
    parts: tuple = ()
    declarations: str = ""
    dtype: type | None = None

    def leaves(self, path="", offset=0):
        """Each scalar's expression, offset and Type."""
        if self.dtype:
            yield path, offset, self
        for key, at, part in self.parts:
            yield from part.leaves(
                path + (f".{key}" if isinstance(key, str) else f"[{key}]"), offset + at
            )

    def value(self, numbers):
        """Dicts and lists whose scalars are the next of `numbers`."""
        if self.dtype:
            return next(numbers)
        items = {key: part.value(numbers) for key, _, part in self.parts}
        return list(items.values()) if 0 in items else items


class Types:
    """Draws types for one shader."""

    def __init__(self, random, scalars, msl):
        self.random, self.scalars, self.msl = random, scalars, msl
        self.serial = itertools.count()

    def pick(self, *options):
        return self.random.choice(options)

    def scalar(self, name):
        size = np.dtype(self.scalars[name]).itemsize
        spelling = MSL_NAMES.get(name, name) if self.msl else name
        return Type(spelling, size, size, dtype=self.scalars[name])

    def vector(self, scalar, length, packed=False):
        parts = tuple((i, i * scalar.size, scalar) for i in range(length))
        size, padded = length * scalar.size, round_up(length, 2) * scalar.size
        if packed:
            return Type(f"packed_{scalar.name}{length}", size, scalar.size, parts)
        if self.msl:
            return Type(f"{scalar.name}{length}", padded, padded, parts)
        return Type(f"vec{length}<{scalar.name}>", size, padded, parts)

    def repeated(self, name, element, length):
        stride = round_up(element.size, element.alignment)
        parts = tuple((i, i * stride, element) for i in range(length))
        return Type(name, length * stride, element.alignment, parts, element.declarations)

    def structure(self, depth, members):
        name, parts, lines, end, alignment = f"S{next(self.serial)}", [], [], 0, 1
        for index in range(members):
            part, key = self.any(depth), f"m{index}"
            aligned = part.alignment * self.pick(1, 1, 1, 1, 2)
            spare = 0 if self.msl else self.pick(0, 0, 0, 0, 4)
            if self.msl:
                prefix = f"alignas({aligned})" if aligned > part.alignment else ""
                lines.append(f"{prefix} {part.name} {key};")
            else:
                prefix = f"@align({aligned})" if aligned > part.alignment else ""
                prefix += f"@size({part.size + spare})" if spare else ""
                lines.append(f"{prefix} {key}: {part.name},")
            parts.append((key, round_up(end, aligned), part))
            end, alignment = parts[-1][1] + part.size + spare, max(alignment, aligned)
        declarations = "".join(part.declarations for _, _, part in parts)
        declarations += f"struct {name} {{ {' '.join(lines)} }};\n"
        return Type(name, round_up(end, alignment), alignment, tuple(parts), declarations)

    def any(self, depth):
        kind = self.pick("scalar", "vector", "matrix", *(["array", "struct"] if depth else []))
        if kind == "struct":
            return self.structure(depth - 1, self.pick(1, 2, 3))
        if kind == "array":
            element, length = self.any(depth - 1), self.pick(1, 2, 3)
            return self.repeated(f"array<{element.name}, {length}>", element, length)
        if kind == "matrix":
            scalar = self.scalar(self.pick(*(name for name in self.scalars if name[0] == "f")))
            columns, rows = self.pick(2, 3, 4), self.pick(2, 3, 4)
            shape = f"{columns}x{rows}"
            name = f"{scalar.name}{shape}" if self.msl else f"mat{shape}<{scalar.name}>"
            return self.repeated(name, self.vector(scalar, rows), columns)
        scalar = self.scalar(self.pick(*self.scalars))
        if kind == "scalar":
            return scalar
        return self.vector(scalar, self.pick(2, 3, 4), self.msl and self.pick(False, True))


def shader(struct, msl):
    """Lists the scalars of `buffer[1]` and `value`, and numbers those of `written[1]`."""
    body = []
    for index, (path, _, leaf) in enumerate(struct.leaves()):
        to_float = "float" if msl else "f32"
        body += [
            f"seen[{2 * index}] = {to_float}(buffer[1]{path});",
            f"seen[{2 * index + 1}] = {to_float}(value{path});",
            f"written[1]{path} = {leaf.name}({index % 251 + 1});",
        ]
    name, body = struct.name, "\n".join(body)
    if msl:
        return f"""#include <metal_stdlib>
            using namespace metal;
            {struct.declarations}
            kernel void layouts(const device {name}* buffer, constant {name}& value,
                                device {name}* written, device float* seen) {{ {body} }}"""
    return f"""{"enable f16;" if "f16" in struct.declarations else ""}
        {struct.declarations}
        @group(0) @binding(0) var<storage, read> buffer: array<{name}>;
        @group(0) @binding(1) var<storage, read> value: {name};
        @group(0) @binding(2) var<storage, read_write> written: array<{name}>;
        @group(0) @binding(3) var<storage, read_write> seen: array<f32>;
        @compute @workgroup_size(1) fn layouts() {{ {body} }}"""


def check_round_trip(device, struct, msl):
    note(struct.declarations)
    kernel = device.kernel(shader(struct, msl))
    dtype, leaves = kernel.bindings["buffer"].dtype, list(struct.leaves())
    assert dtype.itemsize == struct.size
    numbers = [index % 251 + 1 for index in range(len(leaves))]
    image = np.zeros((2, struct.size), np.uint8)
    for number, (_, offset, leaf) in zip(numbers, leaves, strict=True):
        image[1, offset : offset + leaf.size] = np.array([number], leaf.dtype).view(np.uint8)

    value = struct.value(iter(numbers))
    buffer = device.array([struct.value(itertools.repeat(0)), value], dtype)
    written, seen = device.zeros(2, dtype), device.zeros((len(leaves), 2))
    kernel(buffer, value, written, seen, threads=1)
    np.testing.assert_array_equal(seen.numpy().T, [numbers, numbers])
    np.testing.assert_array_equal(buffer.view(np.uint8).numpy(), image.ravel())
    np.testing.assert_array_equal(written.view(np.uint8).numpy(), image.ravel())


# Each example is a compile, so there are few of them, each of many members, and none is shrunk.
few_large_examples = settings(
    max_examples=max(settings().max_examples // 16, 1),
    derandomize=True,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


@few_large_examples
@given(random=st.randoms(use_true_random=True))
def test_wgsl_structs(device, random):
    scalars = {n: t for n, t in SCALARS.items() if n != "f16" or "f16" in device.features}
    check_round_trip(device, Types(random, scalars, msl=False).structure(2, 10), msl=False)


@few_large_examples
@given(random=st.randoms(use_true_random=True))
def test_msl_structs(device, random):
    struct = Types(random, SCALARS | MSL_ONLY, msl=True).structure(2, 10)
    check_round_trip(device, struct, msl=True)

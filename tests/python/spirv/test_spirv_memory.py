"""Block layouts, atomics and images, in SPIR-V from glslangValidator."""

import itertools

import numpy as np
import pytest

import kernlet as kl
from helpers import needs
from spirv_cases import GROUP_SIZES

pytestmark = pytest.mark.parametrize("group_size", GROUP_SIZES)

TARGET = ("--target-env", "vulkan1.2")
COUNT = 65

# A type is a vector's length, a matrix's (columns, rows), an array's [element, length] or a struct.
RECORD = {"f": 1, "v": 3, "g": 1, "a": (2, 2), "b": (2, 3), "inner": [{"c": (3, 2), "h": 1}, 2]}
RECORD["list"] = [2, 2]
LAYOUTS = list(itertools.product(["std140", "std430", "scalar"], ["column_major", "row_major"]))


def lay_out(kind, rule, order):
    """The offsets of a type's floats in the order of a constructor, its size and its alignment,
    all in words. From "Offset and Stride Assignment" in the Vulkan specification."""
    least = 4 if rule == "std140" else 1
    if isinstance(kind, int):
        return np.arange(kind), kind, 1 if rule == "scalar" else kind + kind // 3
    if isinstance(kind, tuple):
        count, length = kind if order == "column_major" else kind[::-1]
        offsets, size, alignment = lay_out([length, count], rule, order)
        offsets = offsets.reshape(count, length)
        return (offsets if order == "column_major" else offsets.T).ravel(), size, alignment
    if isinstance(kind, list):
        offsets, size, alignment = lay_out(kind[0], rule, order)
        stride = size + -size % (alignment := max(alignment, least))
        return (
            np.add.outer(np.arange(kind[1]) * stride, offsets).ravel(),
            stride * kind[1],
            alignment,
        )
    parts, end = [], 0
    for member in kind.values():
        offsets, size, alignment = lay_out(member, rule, order)
        end += -end % alignment
        parts.append(end + offsets)
        end, least = end + size, max(least, alignment)
    return np.concatenate(parts), end + -end % least, least


def test_records_pass_from_each_layout_to_the_next(device, spirv, group_size):
    needs(device, "scalar_layout")
    blocks = "".join(
        f"layout(binding = {n}, {rule}, {order}) buffer B{n} {{ Record r{n}[]; }};\n"
        for n, (rule, order) in enumerate(LAYOUTS)
    )
    # Whole records, then a column and an element at places that differ between threads.
    steps = "".join(
        f"r{n + 1}[i] = r{n}[i]; r{n + 1}[i].b[i % 2] += r{n}[i].b[1 - i % 2];"
        f"r{n + 1}[i].inner[i % 2].c[i % 3][1] = -r{n}[i].a[i % 2][i / 2 % 2];\n"
        for n in range(len(LAYOUTS) - 1)
    )
    text = f"""#extension GL_EXT_scalar_block_layout : require
        layout(local_size_x = {group_size}) in;
        struct Inner {{ mat3x2 c; float h; }};
        struct Record {{
            float f; vec3 v; float g; mat2 a; mat2x3 b; Inner inner[2]; vec2 list[2];
        }};
        {blocks}
        void main() {{ uint i = gl_GlobalInvocationID.x; {steps} r5[i].f = r3.length(); }}"""
    places = [lay_out([RECORD, COUNT], *layout) for layout in LAYOUTS]
    buffers = [np.full(size, 0.5, np.float32) for _, size, _ in places]
    values = np.arange(len(places[0][0]), dtype=np.float32).reshape(COUNT, -1)
    buffers[0][places[0][0]] = values.ravel()
    device.kernel(spirv(text, *TARGET))(*(each.view(np.uint8) for each in buffers), threads=COUNT)

    for n, (offsets, _, _) in enumerate(places[1:], 1):
        for i, record in enumerate(values):
            a, b = record[5:9].reshape(2, 2), record[9:15].reshape(2, 3)
            b[i % 2] += b[1 - i % 2]
            record[15 + i % 2 * 7 + i % 3 * 2 + 1] = -a[i % 2, i // 2 % 2]
        values[:, 0] = COUNT if n == 5 else values[:, 0]
        np.testing.assert_array_equal(buffers[n][offsets], values.ravel(), str(LAYOUTS[n]))
        assert (np.delete(buffers[n], offsets) == 0.5).all(), "padding was written"


def test_small_types_beside_each_other(device, spirv, group_size):
    needs(device, "i8", "i16", "f16", "i64", "f64", "scalar_layout")
    text = f"""#extension GL_EXT_shader_explicit_arithmetic_types : require
        #extension GL_EXT_scalar_block_layout : require
        layout(local_size_x = {group_size}) in;
        struct Item {{ int8_t a; u8vec3 b; f16vec3 c; int16_t d; double e; uint8_t f; }};
        layout(binding = 0, scalar) buffer Items {{ Item items[]; }};
        layout(binding = 1) uniform Step {{
            int8_t up; float16_t gain; layout(offset = 32) dvec2 far;
        }};
        shared uint8_t bytes[{group_size}];
        void main() {{
            uint i = gl_GlobalInvocationID.x, l = gl_LocalInvocationIndex;
            bytes[l] = items[i].b[i % 3];
            barrier();
            items[i].a += up;
            items[i].b.y = bytes[{group_size - 1} - l];
            items[i].c.zx *= gain;
            items[i].d = int16_t(items[i].a);
            items[i].e = far.y;
        }}"""
    formats = ["i1", "3u1", "3f2", "i2", "f8", "u1"]
    items = np.zeros(COUNT, np.dtype({"names": list("abcdef"), "formats": formats}, align=True))
    i = np.arange(COUNT)
    items["a"], items["f"] = i + 60, i
    items["b"] = items["c"] = np.arange(3 * COUNT).reshape(-1, 3)
    expected = items.copy()
    expected["a"] += 20
    expected["b"][:, 1] = items["b"][i, i % 3].reshape(-1, group_size)[:, ::-1].ravel()
    expected["c"][:, ::2] *= 0.5
    expected["d"], expected["e"] = expected["a"], 1e300
    step = {"up": 20, "gain": 0.5, "far": (0, 1e300)}
    device.kernel(spirv(text, *TARGET))(items.view(np.uint8), step, threads=COUNT)
    np.testing.assert_array_equal(items, expected)


ATOMICS = {
    "Add": np.add,
    "Min": np.minimum,
    "Max": np.maximum,
    "And": np.bitwise_and,
    "Or": np.bitwise_or,
    "Xor": np.bitwise_xor,
}


def operands(dtype):
    """Of both signs, with some bits set in all and some in none."""
    values = np.random.default_rng(7).integers(
        0, 256, 4 * COUNT * np.dtype(dtype).itemsize, np.uint8
    )
    return (values & 0xF7 | 0x10).view(dtype)


@pytest.mark.parametrize("scalars", [("int", "uint"), ("int64_t", "uint64_t")])
def test_integer_atomics(device, spirv, group_size, scalars):
    size = 8 if "64" in scalars[0] else 4
    needs(device, *["atomic_i64"] * (size == 8))
    blocks = body = ""
    for n, scalar in enumerate(scalars):
        blocks += f"""
            layout(binding = {2 * n}) buffer X{n} {{ {scalar} x{n}[]; }};
            layout(binding = {2 * n + 1}) buffer Y{n} {{ {scalar} y{n}[]; }};
            shared {scalar} s{n}[6];"""
        each = [(f"atomic{name}", k) for k, name in enumerate(ATOMICS)]
        body += f"""
            for (int k = 0; l == 0 && k < 6; ++k) s{n}[k] = k % 5 == 0 ? {scalar}(0) : x{n}[0];
            barrier();
            {"".join(f"{call}({to}{n}[{k}], x{n}[i]);" for call, k in each for to in "ys")}
            barrier();
            if (l == 0) {{ {"".join(f"{call}(y{n}[{6 + k}], s{n}[{k}]);" for call, k in each)} }}
            y{n}[16 + i] = atomicExchange(y{n}[12], x{n}[i]);
            if (atomicCompSwap(y{n}[13], {scalar}(0), x{n}[i]) == 0)
                atomicAdd(y{n}[14], x{n}[i]);"""
    text = f"""#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
        #extension GL_EXT_shader_atomic_int64 : require
        layout(local_size_x = {group_size}) in; {blocks}
        void main() {{ uint i = gl_GlobalInvocationID.x, l = gl_LocalInvocationIndex; {body} }}"""
    inputs = [operands(f"{kind}{size}") for kind in "iu"]
    outputs = [np.zeros(16 + len(x), x.dtype) for x in inputs]
    for x, y in zip(inputs, outputs, strict=True):
        y[1:5] = y[7:11] = x[0]
    kernel = device.kernel(spirv(text, *TARGET))
    kernel(inputs[0], outputs[0], inputs[1], outputs[1], threads=4 * COUNT)
    for x, y in zip(inputs, outputs, strict=True):
        assert y[:12].tolist() == [each.reduce(x, dtype=x.dtype) for each in ATOMICS.values()] * 2
        assert sorted([y[12], *y[16:]]) == sorted([0, *x])
        assert y[13] == y[14] and y[13] in x


def test_float_atomics_and_the_memory_model(device, spirv, group_size):
    needs(device, "atomic_f32", "memory_model")
    text = f"""#pragma use_vulkan_memory_model
        #extension GL_EXT_shader_atomic_float : require
        #extension GL_KHR_memory_scope_semantics : require
        layout(local_size_x = {group_size}) in;
        layout(binding = 0) coherent buffer Y {{ float y[]; }};
        #define ORDER gl_ScopeQueueFamily, gl_StorageSemanticsBuffer
        void main() {{
            uint i = gl_GlobalInvocationID.x;
            float before = atomicAdd(y[0], 0.25);
            atomicStore(y[2 + i], before, ORDER, gl_SemanticsRelease);
            controlBarrier(gl_ScopeWorkgroup, ORDER, gl_SemanticsAcquireRelease);
            y[2 + {COUNT} + i] =
                atomicExchange(y[1], atomicLoad(y[2 + i], ORDER, gl_SemanticsAcquire));
        }}"""
    y = np.zeros(2 + 2 * COUNT, np.float32)
    device.kernel(spirv(text, *TARGET))(y, threads=COUNT)
    steps = (np.arange(COUNT) / 4).tolist()
    assert y[0] == COUNT / 4 and sorted(y[2 : 2 + COUNT]) == steps
    assert sorted([y[1], *y[2 + COUNT :]]) == [0, *steps]


def test_image_atomics(device, spirv, group_size):
    calls = "".join(
        f"imageAtomic{name}(signs, ivec2({k}, 1), x[i]);"
        f"imageAtomic{name}(plain, ivec3({k}, 0, 1), uint(x[i]));"
        for k, name in enumerate(ATOMICS)
    )
    text = f"""layout(local_size_x = {group_size}) in;
        layout(binding = 0) buffer X {{ int x[]; }};
        layout(binding = 1, r32i) uniform iimage2D signs;
        layout(binding = 2, r32ui) uniform uimage3D plain;
        void main() {{
            uint i = gl_GlobalInvocationID.x;
            {calls}
            if (imageAtomicCompSwap(signs, ivec2(0), 0, 5) == 0)
                imageAtomicAdd(signs, ivec2(1, 0), 1);
            x[i] = imageAtomicExchange(signs, ivec2(2, 0), x[i]);
        }}"""
    x = operands(np.int32)
    given, start = x.copy(), np.zeros((2, 6), np.int32)
    start[1, 1:5] = x[0]
    signs = device.texture(start)
    plain = device.texture(start.view(np.uint32).reshape(2, 1, 6), dimension="3d")
    device.kernel(spirv(text))(given, signs, plain, threads=len(x))
    for texture, values in (signs, x), (plain, x.view(np.uint32)):
        expected = [each.reduce(values, dtype=values.dtype) for each in ATOMICS.values()]
        assert texture.numpy()[1].ravel().tolist() == expected
    assert signs.numpy()[0, :2].tolist() == [5, 1]
    assert sorted([signs.numpy()[0, 2], *given]) == sorted([0, *x])


def test_image_reads_writes_and_queries(device, spirv, group_size):
    text = f"""#extension GL_EXT_shader_image_load_formatted : require
        layout(local_size_x = {group_size}) in;
        layout(binding = 0) buffer Out {{ vec4 rows[][12]; }};
        layout(binding = 1) uniform sampler2D plane;
        layout(binding = 2) uniform isampler2DArray layers;
        layout(binding = 3, rgba8) readonly uniform image2D bytes;
        layout(binding = 4) writeonly uniform image2D halves;
        layout(binding = 5, r32ui) uniform uimage1D line;
        vec4 look(sampler2D image, vec2 at) {{ return texture(image, at); }}
        void main() {{
            int i = int(gl_GlobalInvocationID.x), k = 0;
            ivec2 at = ivec2(i % 4, i / 4 % 4);
            vec2 centre = (at + 0.5) / vec2(8, 4);
            rows[i][k++] = look(plane, centre);
            rows[i][k++] = texelFetch(plane, at, 0);
            rows[i][k++] = texelFetchOffset(plane, at, 0, ivec2(3, 0));
            rows[i][k++] = texelFetch(plane, at / 2, 1);
            rows[i][k++] = textureProjLod(plane, vec3(centre * 4, 4), 0);
            rows[i][k++] = textureGatherOffset(plane, (at + 1) / vec2(8, 4), ivec2(i % 2, 0), 2);
            rows[i][k++] = textureGatherOffsets(
                plane, (at + 1) / vec2(8, 4),
                ivec2[](ivec2(0), ivec2(1, 0), ivec2(2, 0), ivec2(4, 0)));
            rows[i][k++] = vec4(texelFetch(layers, ivec3(at, i % 3), 0));
            rows[i][k++] = vec4(textureSize(plane, 1), textureQueryLevels(plane), imageSize(line));
            rows[i][k++] = vec4(textureSize(layers, 0), imageSize(halves).x);
            rows[i][k++] = round(imageLoad(bytes, at) * 255);
            rows[i][k++] = vec4(imageLoad(line, i));
            imageStore(halves, ivec2(i, 0), vec4(i, -i, 0.5, 2));
            imageStore(line, i, imageLoad(line, i) * 3);
        }}"""
    rng, i = np.random.default_rng(8), np.arange(COUNT)
    image, small = (rng.random((4 >> n, 8 >> n, 4), np.float32) for n in (0, 1))
    numbers = rng.integers(-99, 99, (3, 4, 4, 4), np.int16)
    colours = rng.integers(0, 256, (4, 4, 4), np.uint8)
    plane = device.texture(image, mip_levels=2)
    plane.write(small, level=1)
    halves = device.texture(shape=(1, COUNT), format="rgba16float")
    line, rows = device.texture(i.astype(np.uint32)), np.zeros((COUNT, 12, 4), np.float32)
    layers = device.texture(numbers, dimension="2d_array")
    device.kernel(spirv(text))(
        *(rows, plane, kl.Sampler(), layers, kl.Sampler(), device.texture(colours), halves, line),
        threads=COUNT,
    )
    x, y, ones = i % 4, i // 4 % 4, np.ones((COUNT, 1))
    below, left = np.minimum(y + 1, 3), x + i % 2
    square = [(below, left), (below, left + 1), (y, left + 1), (y, left)]
    expected = [
        *(image[y, x], image[y, x], image[y, x + 3], small[y // 2, x // 2], image[y, x]),
        np.stack([image[row, column, 2] for row, column in square], -1),
        np.stack([image[y, x + offset, 0] for offset in (0, 1, 2, 4)], -1),
        numbers[i % 3, y, x],
        *(ones * [4, 2, 2, COUNT], ones * [4, 4, 3, COUNT], colours[y, x]),
        i[:, None] * [1, 0, 0, 0] + [0, 0, 0, 1],
    ]
    for k, wanted in enumerate(expected):
        np.testing.assert_array_equal(rows[:, k], wanted, f"row {k}")
    np.testing.assert_array_equal(halves.numpy()[0], i[:, None] * [1, -1, 0, 0] + [0, 0, 0.5, 2])
    np.testing.assert_array_equal(line.numpy(), i * 3)

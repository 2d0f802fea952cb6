"""Cooperative matrices in GLSL, WGSL and SPIR-V against NumPy.

Inputs are small whole numbers, so that every order of summing them is exact.
"""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import kernlet as kl
from helpers import ROOT

GLSL = """#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_bfloat16 : enable
#define A(T, rows, columns) coopmat<T, gl_ScopeSubgroup, rows, columns, gl_MatrixUseA>
#define B(T, rows, columns) coopmat<T, gl_ScopeSubgroup, rows, columns, gl_MatrixUseB>
#define C(T, rows, columns) coopmat<T, gl_ScopeSubgroup, rows, columns, gl_MatrixUseAccumulator>
layout(local_size_x = LANES) in;
"""
WGSL = """
enable f16;
enable wgpu_cooperative_matrix;
alias Left = coop_mat16x16<f16, A>;
alias Right = coop_mat16x16<f16, B>;
alias Sums = coop_mat16x16<f32, C>;
"""
HALVES = (16, 16, 16, np.float16, np.float32)
TYPES = [
    (np.float16, np.float32),
    (np.float16, np.float16),
    (bfloat16, np.float32),
    (np.float32, np.float32),
    (np.int8, np.int32),
    (np.uint8, np.uint32),
]


def needs_shape(device, shape=HALVES):
    if shape not in device.matrix_shapes:
        pytest.skip(f"{device.id} has no cooperative matrices of {shape}")


def build(device, source, **defines):
    return device.kernel(source, defines={"LANES": device.limits["subgroup_size"], **defines})


def whole_numbers(shape, dtype, seed=0):
    low, high = {np.int8: (-128, 128), np.uint8: (0, 256)}.get(dtype, (-4, 5))
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


@pytest.mark.parametrize(("given", "result"), TYPES)
def test_every_shape_from_buffers_and_group_memory_in_both_layouts(device, given, result):
    shapes = [shape[:3] for shape in device.matrix_shapes if shape[3:] == (given, result)]
    if not shapes:
        pytest.skip(f"{device.id} has no such cooperative matrices")
    # Where a and b come from, and whether they lie by columns.
    ways = [("x", 0), ("tile", 1)] + [("tile", 0), ("x", 1)] * (device.kind == "gpu")
    cases = [(*shape, *way) for shape in shapes for way in ways]
    source = GLSL + """
        layout(binding = 0) readonly buffer X { T x[]; };
        layout(binding = 1) buffer Y { R y[]; };
        shared T tile[64 * 48];
        #define CASE(i, m, n, k, from, order) { \\
            A(T, m, k) a; B(T, k, n) b; C(R, m, n) c; \\
            coopMatLoad(a, from, 16, 48, order); \\
            coopMatLoad(b, from, 32 * 48, 48, order); \\
            coopMatLoad(c, y, i * 512, 32, order); \\
            coopMatStore(coopMatMulAdd(a, b, c), y, i * 512 + 16, 32, order); }
        void main() {
            for (uint i = gl_LocalInvocationIndex; i < 64 * 48; i += LANES) tile[i] = x[i];
            barrier();
    """  # fmt: skip
    source += "".join(f"CASE{(i, *case)}\n".replace("'", "") for i, case in enumerate(cases)) + "}"
    x, y = whole_numbers((64, 48), given), whole_numbers((len(cases), 16, 32), result, 1)
    found = device.array(y)
    kernel = build(device, source, T=f"{np.dtype(given)}_t", R=f"{np.dtype(result)}_t")
    kernel(device.array(x), found, groups=1)

    x = x.astype(np.int64)
    for (m, n, k, _, by_columns), expected, got in zip(cases, y, found.numpy(), strict=True):
        a, b, c, d = (
            part.T if by_columns else part
            for part in (x[:32, 16:], x[32:], expected[:, :16], expected[:, 16:])
        )
        d[:m, :n] = (a[:m, :k] @ b[:k, :n]).astype(result) + c[:m, :n]
        np.testing.assert_array_equal(got, expected, err_msg=f"{m}x{n}x{k}, {by_columns=}")


def test_a_product_in_wgsl_with_arithmetic_infinity_and_nan(device):
    needs_shape(device)
    source = WGSL + """
        @group(0) @binding(0) var<storage, read> a: array<f16>;
        @group(0) @binding(1) var<storage, read> b: array<f16>;
        @group(0) @binding(2) var<storage, read_write> c: array<f32>;
        @compute @workgroup_size(LANES, 2)
        fn main(@builtin(workgroup_id) group: vec3u, @builtin(subgroup_id) subgroup: u32) {
            var sums = Sums();
            for (var k = 0u; k < 48; k += 16) {
                let left = coopLoadT<Left>(&a[group.x * 16 * 48 + k], 48);
                sums = coopMultiplyAdd(left, coopLoad<Right>(&b[subgroup * 16 * 48 + k], 48), sums);
            }
            let at = group.x * 16 * 32 + subgroup * 16;
            coopStoreT(sums * 3.0 - coopLoadT<Sums>(&c[at], 32) + sums, &c[at], 32);
        }
    """  # fmt: skip
    a, b = whole_numbers((64, 48), np.float16), whole_numbers((32, 48), np.float16, 1)
    a[3, 5], b[17, 40] = np.inf, np.nan
    c = whole_numbers((64, 32), np.float32, 2)
    found = device.array(c)
    build(device, source)(device.array(a), device.array(b), found, groups=4)
    with np.errstate(invalid="ignore"):
        expected = 4 * (a.astype(np.float32) @ b.astype(np.float32).T) - c
    np.testing.assert_array_equal(found.numpy(), expected)


ELEMENTS = GLSL + """
    layout(binding = 0) readonly buffer X { float x[]; };
    layout(binding = 1) writeonly buffer Y { float16_t y[]; };
    const C(float, 16, 16) offsets[2] = {C(float, 16, 16)(1), C(float, 16, 16)(2)};
    C(float, 16, 16) squared(C(float, 16, 16) c) {
        for (int i = 0; i < c.length(); i++) c[i] *= c[i];
        return c;
    }
    void main() {
        C(float, 16, 16) c;
        coopMatLoad(c, x, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
        A(float16_t, 16, 16) a = A(float16_t, 16, 16)(x[1]);
        B(float16_t, 16, 16) b = B(float16_t, 16, 16)(0.5);
        c = coopMatMulAdd(a, b, -squared(c) / offsets[gl_WorkGroupID.x + 1]);
        // A driver may skip a conversion that the next one undoes, so this is the last.
        coopMatStore(C(float16_t, 16, 16)(c * 1001.0), y, 0, 16,
                     gl_CooperativeMatrixLayoutColumnMajor);
    }
"""  # fmt: skip


def test_elements_constants_and_conversions(device):
    needs_shape(device)
    needs_shape(device, (16, 16, 16, np.float16, np.float16))
    x, y = whole_numbers((16, 16), np.float32), device.zeros((16, 16), np.float16)
    build(device, ELEMENTS)(device.array(x), y, groups=1)
    expected = ((8 * x[0, 1] - x * x / 2) * 1001).astype(np.float16)
    np.testing.assert_array_equal(y.numpy(), expected.T)


def test_spirv_that_squares_a_matrix_in_place(device):
    """As words, since Debian's assembler is older than cooperative matrices."""
    needs_shape(device)

    def text(string):
        return np.frombuffer(string.ljust(len(string) // 4 * 4 + 4, b"\0"), np.uint32)

    main, void, procedure, uint, half, single, zero, one, two, three, sixteen = range(1, 12)
    array, block, to_block, to_word, buffer, left, right, sums, label, start, a, b, c, d = range(
        12, 26
    )
    numbers = {zero: 0, one: 1, two: 2, three: 3, sixteen: 16}
    uses = [(left, half, zero), (right, half, one), (sums, single, two)]
    instructions = [
        *([17, capability] for capability in (1, 9, 5345, 6022)),
        [10, *text(b"SPV_KHR_cooperative_matrix")], [10, *text(b"SPV_KHR_vulkan_memory_model")],
        [14, 0, 3], [15, 5, main, *text(b"main")],
        [16, main, 17, device.limits["subgroup_size"], 1, 1],
        [71, array, 6, 4], [71, block, 2], [72, block, 0, 35, 0],  # OpDecorate
        [71, buffer, 34, 0], [71, buffer, 33, 0],
        [19, void], [33, procedure, void], [21, uint, 32, 0], [22, half, 16], [22, single, 32],
        *([43, uint, name, number] for name, number in numbers.items()),
        [29, array, uint], [30, block, array], [32, to_block, 12, block], [32, to_word, 12, uint],
        [59, to_block, buffer, 12],
        *([4456, name, element, three, sixteen, sixteen, use] for name, element, use in uses),
        [46, sums, c], [54, void, main, 0, procedure], [248, label],
        [65, to_word, start, buffer, zero, zero],
        [4457, left, a, start, zero, sixteen], [4457, right, b, start, zero, sixteen],  # loads
        [4459, sums, d, a, b, c], [4458, start, d, zero, sixteen], [253], [56],  # product, store
    ]  # fmt: skip
    words = [0x07230203, 0x10300, 0, d + 1, 0]
    for opcode, *operands in instructions:
        words += [len(operands) + 1 << 16 | opcode, *operands]
    kernel = device.kernel(np.uint32(words).tobytes())

    x = whole_numbers((16, 32), np.float16)
    whole, short = device.array(x.view(np.uint32)), device.array(x.view(np.uint32).ravel()[:-4])
    kernel(whole, groups=1)
    kernel(short, groups=1)
    np.testing.assert_array_equal(whole.numpy().view(np.float32), x[:, :16] @ x[:, :16])
    np.testing.assert_array_equal(short.numpy(), x.view(np.uint32).ravel()[:-4])


def test_a_matrix_that_reaches_outside_its_array_is_zeros_and_is_not_stored(device):
    needs_shape(device)
    source = WGSL + """
        @group(0) @binding(0) var<storage, read> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> loaded: array<f32>;
        @group(0) @binding(2) var<storage, read_write> stored: array<f32>;
        @group(0) @binding(3) var<uniform> at: vec2u;
        var<workgroup> tile: array<array<f32, 20>, 20>;
        @compute @workgroup_size(LANES)
        fn main(@builtin(local_invocation_index) lane: u32) {
            for (var i = lane; i < 400; i += LANES) { tile[i / 20][i % 20] = x[i]; }
            workgroupBarrier();
            coopStoreT(coopLoadT<Sums>(&x[at.x], at.y), &loaded[0]);
            coopStoreT(coopLoadT<Sums>(&tile[at.x / 20][at.x % 20], at.y), &loaded[256]);
            coopStoreT(coopLoadT<Sums>(&x[0]), &stored[at.x], at.y);
        }
    """  # fmt: skip
    kernel, x = build(device, source), np.arange(1, 401, dtype=np.float32)
    huge = [(2**32 - 4, 16), (16, 2**32 - 4), (0, 2**28), (0, 286331156)]
    for start, stride in [(84, 20), (144, 16), (88, 20), (148, 16), (0, 28), (400, 16), *huge]:
        room, loaded = device.zeros(1400), device.array(np.ones((2, 16, 16), np.float32))
        kernel(device.array(x), loaded, room[:400], np.array([start, stride], np.uint32), groups=1)
        at = start + stride * np.arange(16)[:, None] + np.arange(16)
        matrix, stored = np.zeros((16, 16)), np.zeros(1400)
        if at.max() < 400:
            matrix, stored[at] = x[at], x[:256].reshape(16, 16)
        np.testing.assert_array_equal(loaded.numpy(), [matrix, matrix], f"{start=}, {stride=}")
        np.testing.assert_array_equal(room.numpy(), stored, f"{start=}, {stride=}")


def test_cuda_and_cpu_take_any_alignment_and_saturate(device):
    if device.backend == "vulkan":
        pytest.skip("Vulkan has neither")
    source = GLSL + """
        layout(binding = 0) readonly buffer X { float16_t x[]; };
        layout(binding = 1) buffer Y { float16_t y[]; };
        layout(binding = 2) buffer Z { int z[]; };
        shared float16_t tile[320];
        void main() {
            for (uint i = gl_LocalInvocationIndex; i < 320; i += LANES) tile[i] = x[i];
            barrier();
            A(float16_t, 16, 16) a;
            coopMatLoad(a, tile, z[0], z[1], gl_CooperativeMatrixLayoutRowMajor);
            coopMatStore(a, y, 1, 16, gl_CooperativeMatrixLayoutRowMajor);
            C(int, 16, 16) c;
            coopMatLoad(c, z, 2, 16, gl_CooperativeMatrixLayoutRowMajor);
            c = coopMatMulAdd(A(int8_t, 16, 32)(z[0]), B(int8_t, 32, 16)(z[1]), c,
                              gl_MatrixOperandsSaturatingAccumulation);
            coopMatStore(c, z, 2, 16, gl_CooperativeMatrixLayoutRowMajor);
        }
    """  # fmt: skip
    x, sums = np.arange(320, dtype=np.float16), 2**31 - 1 - 10 * np.arange(256)
    y, z = device.zeros(257, np.float16), device.array(np.int32([3, 17, *sums]))
    build(device, source)(device.array(x), y, z, groups=1)
    np.testing.assert_array_equal(y.numpy()[1:], x[3:275].reshape(16, 17)[:, :16].ravel())
    np.testing.assert_array_equal(z.numpy()[2:], np.minimum(sums + 32 * 3 * 17, 2**31 - 1))


@pytest.mark.parametrize("memory", ["x", "tile"])
@pytest.mark.parametrize(("start", "stride"), [(8, 24), (3, 16), (0, 17), (4, 20)])
def test_a_misaligned_matrix_is_right_or_an_error(device, memory, start, stride):
    needs_shape(device)
    source = GLSL + f"""
        layout(binding = 0) readonly buffer X {{ float16_t x[]; }};
        layout(binding = 1) buffer Y {{ float16_t y[]; }};
        layout(binding = 2) uniform Where {{ uvec2 where; }};
        shared float16_t tile[400];
        void main() {{
            for (uint i = gl_LocalInvocationIndex; i < 400; i += LANES) tile[i] = x[i];
            barrier();
            A(float16_t, 16, 16) a;
            coopMatLoad(a, {memory}, where.x, where.y, gl_CooperativeMatrixLayoutRowMajor);
            coopMatStore(a, y, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
        }}
    """  # fmt: skip
    x, y = np.arange(400, dtype=np.float16), np.zeros((16, 16), np.float16)
    kernel = build(device, source)
    if device.backend == "vulkan" and (start % 8 or stride % 8):
        with pytest.raises(kl.KernelError, match=f"in '{memory}' is no multiple of 16 bytes"):
            kernel(x, y, (start, stride), groups=1)
    else:
        kernel(x, y, (start, stride), groups=1)
        np.testing.assert_array_equal(y, x[start:][: 16 * stride].reshape(16, stride)[:, :16])


def test_a_group_of_short_rows_has_whole_subgroups(device):
    needs_shape(device)
    kernel = device.kernel(WGSL + """
        @group(0) @binding(0) var<storage, read_write> c: array<f32>;
        var<workgroup> tile: array<f16, 256>;
        @compute @workgroup_size(16, 4) fn main(@builtin(local_invocation_id) at: vec3u) {
            for (var y = at.y; y < 16; y += 4) { tile[y * 16 + at.x] = f16(y * at.x % 5); }
            workgroupBarrier();
            let left = coopLoadT<Left>(&tile[0], 16);
            coopStoreT(coopMultiplyAdd(left, coopLoadT<Right>(&tile[0], 16), Sums()), &c[0], 16);
        }""")  # fmt: skip
    c, tile = np.zeros((16, 16), np.float32), np.outer(range(16), range(16)) % 5
    kernel(c, groups=1)
    np.testing.assert_array_equal(c, tile @ tile)


def test_what_a_device_lacks_is_an_error_that_lists_what_it_has(device):
    def source(body):
        return GLSL + "layout(binding = 0) buffer Y { float y[]; };\nvoid main() {" + body + "}"

    store = "C(float, 16, 16) declared; coopMatStore({}, y, 0, 16, 0);".format
    if "cooperative_matrix" not in device.features:
        with pytest.raises(kl.CompileError, match="needs the feature 'cooperative_matrix'"):
            build(device, source(store("C(float, 16, 16)(1)")))
        return
    m, n, k, given, result = device.matrix_shapes[0]
    listed = f"(?s)24x16 float32 as an accumulator.*{given} into {result}: {m}x{n}x{k}"
    with pytest.raises(kl.CompileError, match=listed):
        build(device, source(store("C(float, 24, 16)(1)")))
    needs_shape(device)
    with pytest.raises(kl.CompileError, match="whole subgroups, but the group has 5 threads"):
        build(device, source(store("C(float, 16, 16)(1)")), LANES=5)
    needs_shape(device, (16, 16, 16, bfloat16, np.float32))
    product = (
        "coopMatMulAdd(A(float16_t, 16, 16)(1), B(bfloat16_t, 16, 16)(1), C(float, 16, 16)(0))"
    )
    with pytest.raises(kl.CompileError, match="no 16x16x16 product of float16 and bfloat16"):
        build(device, source(store(product)))


@pytest.mark.parametrize("along_k", [0, 1])
@pytest.mark.without_debug
def test_the_tensor_core_kernel_of_matmul(device, along_k):
    """Only a GPU would choose it, so here it is launched by hand."""
    needs_shape(device)
    m, k, n = 40, 72, 88
    a, b = whole_numbers((m, k), np.float16), whole_numbers((k, n), np.float16, 1)
    tile = {"DOWN": 2, "ACROSS": 2, "ROWS": 1, "COLUMNS": 2, "DEPTH": 32, "SLABS": 1 + along_k}
    defines = (
        tile | {"A_ALONG_K": along_k, "B_ALONG_K": along_k} | ({"C_PACKS": 1} if along_k else {})
    )
    path = ROOT / "src/ops/kernels/matmul_tensor.comp"
    kernel = device.kernel(path, defines=defines, subgroup_size=32)
    x, c = (a, b.T) if along_k else (a.T, b), device.zeros((m, n), np.float16)
    strides = [k, 1, 0, k, 1, 0] if along_k else [1, m, 0, 1, n, 0]
    params = np.uint32([1, m, n, k, 1, 96, *strides, n, 1, 0, 0])
    operands = [device.array(np.ascontiguousarray(each).view(np.uint8)) for each in x]
    kernel(*operands, c.view(np.uint8), params.tobytes(), groups=(2, 2))
    np.testing.assert_array_equal(c.numpy(), a @ b)

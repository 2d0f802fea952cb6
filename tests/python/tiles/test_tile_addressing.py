"""Tensor layouts and views, against the formulas of SPV_NV_cooperative_matrix2."""

import dataclasses
import math

import numpy as np
import pytest

import kernlet as kl
from tile_kernels import GLSL, build, whole_numbers

ROWS, COLUMNS, UNTOUCHED = 32, 64, -5


@dataclasses.dataclass
class Tensor:
    sizes: tuple
    offsets: tuple
    spans: tuple
    strides: tuple = ()
    mode: str = "Constant"
    fill: float = 0
    order: tuple = ()
    view: tuple = ()
    clip: tuple = ()

    def in_glsl(self, dtype):
        def listed(numbers):
            return ", ".join(f"uint({number})" for number in numbers)

        kind = f"{len(self.sizes)}, gl_CooperativeMatrixClampMode{self.mode}NV"
        layout = f"setTensorLayoutDimensionNV(createTensorLayoutNV({kind}), {listed(self.sizes)})"
        if self.strides:
            layout = f"setTensorLayoutStrideNV({layout}, {listed(self.strides)})"
        bits = int.from_bytes(dtype(self.fill).tobytes(), "little")
        layout = f"setTensorLayoutClampValueNV({layout}, {bits}u)"
        pairs = [number for pair in zip(self.offsets, self.spans, strict=True) for number in pair]
        layout = f"sliceTensorLayoutNV({layout}, {listed(pairs)})"
        if not self.order:
            return layout
        has_sizes = str(bool(self.view)).lower()
        view = f"createTensorViewNV({len(self.order)}, {has_sizes}, {str(self.order)[1:-1]})"
        view = f"setTensorViewDimensionsNV({view}, {listed(self.view)})" if self.view else view
        view = f"setTensorViewClipNV({view}, {listed(self.clip)})" if self.clip else view
        return f"{layout}, {view}"

    def indices(self, stores):
        """For each element: its index, whether it is in the tensor, and whether in the clip."""
        row, column = np.indices((ROWS, COLUMNS))
        top, height, left, width = self.clip or (0, ROWS, 0, COLUMNS)
        wanted = (row >= top) & (row < top + height) & (column >= left) & (column < left + width)
        index = (row - top) * min(width, COLUMNS) + column - left
        if self.order:
            sizes = self.view or self.spans
            places = [0] * len(sizes)
            for axis in reversed(self.order):
                index, places[axis] = np.divmod(index, sizes[axis])
            index = np.ravel_multi_index(places, sizes)
        places = np.unravel_index(index % math.prod(self.spans), self.spans)
        index, inside = 0, wanted
        for axis, size in enumerate(self.sizes):
            at = places[axis] + self.offsets[axis]
            turn = at % max(2 * size - 2, 1)
            at = {
                "ClampToEdge": at.clip(0, size - 1),
                "Repeat": at % size,
                "MirrorRepeat": np.where(turn < size, turn, 2 * size - 2 - turn),
            }.get(None if stores else self.mode, at)
            inside = inside & (at >= 0) & (at < size)
            stride = self.strides[axis] if self.strides else math.prod(self.sizes[axis + 1 :])
            index = index + at * stride
        return index, inside, wanted


WHOLE = (ROWS, COLUMNS)
TENSORS = {
    "inside": Tensor((50, 80), (8, 16), WHOLE),
    "unaligned": Tensor((50, 80), (7, 3), WHOLE),
    "odd stride": Tensor((40, 70), (0, 0), WHOLE, (75, 1)),
    "past the end": Tensor((40, 72), (16, 32), WHOLE, fill=-np.inf),
    "before the start": Tensor((40, 72), (-5, -11), WHOLE, fill=3),
    "all outside": Tensor((40, 72), (1 << 30, 0), WHOLE, fill=2),
    "undefined": Tensor((20, 40), (0, 0), WHOLE, mode="Undefined"),
    "edge": Tensor((20, 30), (-3, -9), WHOLE, mode="ClampToEdge"),
    "repeat": Tensor((7, 30), (-10, -9), WHOLE, mode="Repeat"),
    "mirror": Tensor((7, 30), (-10, -9), WHOLE, mode="MirrorRepeat"),
    "every other column": Tensor((32, 64), (0, 0), WHOLE, (128, 2)),
    "turned": Tensor((70, 40), (8, 16), (COLUMNS, ROWS), order=(1, 0)),
    "a line": Tensor((2000,), (24,), (ROWS * COLUMNS,)),
    "reshaped": Tensor((20, 130), (2, 1), (16, 128)),
    "one of a batch": Tensor((3, 40, 64), (2, 16, 0), (1, ROWS, COLUMNS)),
    "past the batch": Tensor((2, 32, 64), (2, 0, 0), (1, ROWS, COLUMNS), fill=1),
    "one head": Tensor((30, 3, 64), (0, 1, 0), (ROWS, 1, COLUMNS)),
    "heads first": Tensor((30, 3, 64), (0, 1, 0), (ROWS, 2, COLUMNS), order=(1, 0, 2)),
    "five axes": Tensor((2, 3, 5, 9, 17), (0, 1, 1, 0, 2), (2, 2, 4, 8, 16)),
    "space to depth": Tensor(
        (16, 16, 8), (0, 0, 0), (8, 16, 16), order=(0, 2, 1, 3, 4), view=(4, 2, 8, 2, 16)
    ),
    "clipped": Tensor((40, 72), (1, 2), (20, 30), order=(0, 1), clip=(4, 20, 9, 30)),
}
MOVE = """
readonly buffer Source { T source[]; };
buffer Target { T target[]; };
void main() {
    C(T, 32, 64) tile = C(T, 32, 64)(-5);
    coopMatLoadTensorNV(tile, source, 16, FROM);
    coopMatStoreTensorNV(tile, target, 16, TO);
}
"""
PLAIN = Tensor(WHOLE, (0, 0), WHOLE)


def mover(device, dtype, source, target, **options):
    text = MOVE.replace("FROM", source.in_glsl(dtype)).replace("TO)", f"{target.in_glsl(dtype)})")
    return build(device, text, T=dtype, **options)


def numbered(count, dtype):
    return (np.arange(count) % 2039 + 1).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("name", TENSORS)
def test_loads(device, name, dtype):
    tensor, source, target = TENSORS[name], numbered(8192, dtype), np.zeros(16 + 2048, dtype)
    mover(device, dtype, tensor, PLAIN)(source, target, groups=1)
    index, inside, wanted = tensor.indices(stores=False)
    expected = np.where(
        inside, source[16 + index * inside], np.where(wanted, tensor.fill, UNTOUCHED)
    )
    assert np.array_equal(target[16:].reshape(WHOLE), expected)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("name", TENSORS)
def test_stores(device, name, dtype):
    tensor, source, target = TENSORS[name], numbered(16 + 2048, dtype), np.zeros(8192, dtype)
    mover(device, dtype, PLAIN, tensor)(source, target, groups=1)
    index, inside, _ = tensor.indices(stores=True)
    expected = np.zeros_like(target)
    expected[16 + index[inside]] = source[16:].reshape(WHOLE)[inside]
    assert np.array_equal(target, expected)


def test_a_stride_of_zero_repeats_a_row(device):
    source, target = numbered(16 + 64, np.float32), np.zeros(16 + 2048, np.float32)
    mover(device, np.float32, Tensor(WHOLE, (0, 0), WHOLE, (0, 1)), PLAIN)(source, target, groups=1)
    assert np.array_equal(target[16:].reshape(WHOLE), np.broadcast_to(source[16:], WHOLE))


@pytest.mark.without_debug
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_what_a_layout_claims_past_its_buffer_is_neither_read_nor_written(device, dtype):
    move, whole, short = mover(device, dtype, PLAIN, PLAIN), 16 + 2048, 16 + 20 * COLUMNS
    source, target = device.array(numbered(whole, dtype)), device.zeros(whole, dtype)
    expected = np.r_[np.zeros(16), source.numpy()[16:short], np.zeros(whole - short)]
    move(source[:short], target, groups=1)
    assert np.array_equal(target.numpy(), expected)
    move(source, target[:short], groups=1)
    assert np.array_equal(target.numpy(), expected)


def test_the_bounds_check_names_a_buffer_that_is_shorter_than_its_layout(device):
    move = mover(device, np.float32, PLAIN, PLAIN, debug={"bounds"})
    line = GLSL.count("\n") + 6
    with pytest.raises(kl.KernelError, match=rf"line {line}: .* is outside 'source'"):
        move(np.zeros(1024, np.float32), np.zeros(4096, np.float32), groups=1).wait()


def test_the_nan_check_sees_what_a_tile_stores():
    move = mover(kl.Device("cpu"), np.float32, PLAIN, Tensor((8, 8), (0, 0), WHOLE), debug={"nan"})
    source, target = np.zeros(16 + 2048, np.float32), np.zeros(80, np.float32)
    source[16 + 9] = np.nan
    move(source, target, groups=1).wait()
    source[16 + 7] = np.nan
    with pytest.raises(kl.KernelError, match="stores a NaN to 'target'"):
        move(source, target, groups=1).wait()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("coopMatStore(tile, y, 0, 32, gl_CooperativeMatrixLayoutRowMajor);", "of another group"),
        (
            """for (uint i = gl_LocalInvocationIndex; i < 1024; i += THREADS) own[1023 - i] = 1;
               coopMatReduceNV(tile, tile, gl_CooperativeMatrixReduceColumnNV, add);
               coopMatLoad(tile, own, 0, 32, gl_CooperativeMatrixLayoutRowMajor);
               y[gl_GlobalInvocationID.x] = tile[0];""",
            r"'?own.*no barrier between",
        ),
    ],
)
def test_the_checker_finds_a_race_that_a_tile_takes_part_in(body, words):
    source = f"""buffer Result {{ float y[]; }};
        shared float own[1024];
        float add(const in float a, const in float b) {{ return a + b; }}
        void main() {{ C(float, 32, 32) tile = C(float, 32, 32)(gl_WorkGroupID.x); {body} }}"""
    racy = build(kl.Device("cpu"), source, debug={"race"})
    with pytest.raises(kl.KernelError, match=words):
        racy(np.zeros(1024, np.float32), groups=2).wait()


DECODE = """
struct Block { float16_t scale; int8_t steps[16]; };
layout(buffer_reference, std430, buffer_reference_align = 2) buffer Pointer { Block block; };
layout(buffer_reference, std430, buffer_reference_align = 2) buffer Halves { float16_t halves[9]; };
readonly buffer Weights { Block blocks[]; };
readonly buffer Right { float16_t b[]; };
buffer Result { float c[]; };
float16_t decode(const in Pointer at, const in uint block[2], const in uint within[2]) {
    return Halves(at).halves[0] * float16_t(at.block.steps[within[1]]) + float16_t(block[0] % 2);
}
void main() {
    Matrix weights = createTensorLayoutNV(2, gl_CooperativeMatrixClampModeConstantNV);
    weights = setTensorLayoutDimensionNV(setTensorLayoutBlockSizeNV(weights, 1, 16), 50, 80);
    C(float, 64, 32) sums = C(float, 64, 32)(0);
    for (uint at = 0; at < 80; at += 32) {
        A(float16_t, 64, 32) x;
        B(float16_t, 32, 32) y;
        coopMatLoadTensorNV(x, blocks, 0, sliceTensorLayoutNV(weights, 0, 64, at, 32), decode);
        coopMatLoadTensorNV(y, b, 0, part(80, 32, at, 32, 0, 32));
        sums = coopMatMulAdd(x, y, sums);
    }
    coopMatStoreTensorNV(sums, c, 0, part(50, 32, 0, 64, 0, 32));
}
"""


@pytest.mark.parametrize("debug", [False, True])
def test_a_function_decodes_blocks(device, debug):
    blocks = np.zeros((50, 5), [("scale", np.float16), ("steps", np.int8, 16)])
    blocks["scale"] = whole_numbers((50, 5), np.float16) / 2
    blocks["steps"] = whole_numbers((50, 5, 16), np.int8)
    b, c = whole_numbers((80, 32), np.float16), np.zeros((50, 32), np.float32)
    build(device, DECODE, debug=debug)(blocks, b, c, groups=1)
    a = (blocks["scale"][..., None] * blocks["steps"]).reshape(50, 80) + np.arange(50)[:, None] % 2
    assert np.array_equal(c, a @ b)


def test_a_tensor_in_group_memory_keeps_its_bounds(device):
    kernel = build(
        device,
        """buffer Result { float y[]; };
        shared float ones[64 * 64];
        void main() {
            for (uint i = gl_LocalInvocationIndex; i < 4096; i += THREADS) ones[i] = 1;
            barrier();
            C(float, 64, 64) tile;
            coopMatLoadTensorNV(tile, ones, 0, part(50, 19, 0, 64, 0, 64));
            coopMatStoreTensorNV(tile, y, 0, part(64, 64, 0, 64, 0, 64));
        }""",
    )
    y = np.full((64, 64), 7, np.float32)
    kernel(y, groups=1)
    assert np.array_equal(y, np.pad(np.ones((50, 19)), [(0, 14), (0, 45)]))


def test_other_buffer_addresses_are_refused(device):
    source = DECODE.replace(
        "void main() {", "buffer P { Pointer p; }; void main() { c[0] = p.block.scale;"
    )
    with pytest.raises(kl.CompileError, match="no buffer address but that function's first"):
        build(device, source)


def test_a_device_without_tiles_names_the_extension(device):
    if "tiles" in device.features:
        pytest.skip(f"{device.id} has tiles")
    with pytest.raises(kl.CompileError, match="'tiles'.*VK_NV_cooperative_matrix2"):
        device.kernel(GLSL + DECODE, defines={"THREADS": 128})

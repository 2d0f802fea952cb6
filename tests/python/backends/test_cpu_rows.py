"""Long rows of threads, whose interior `cpu` runs without guards, clamps or divisions."""

import os
import random

import numpy as np
import pytest


@pytest.mark.without_debug
@pytest.mark.parametrize(
    "condition",
    [
        "i < n", "n < i", "i != n", "i - 40 < n", "!(3 * i + n < 200)", "i - 100 > n",
        "i32(i) - 100 < i32(n)", "i32(i + 0x7fffff80) > i32(n)", "i != 0 && n != 7 && i <= n",
    ],
)  # fmt: skip
@pytest.mark.parametrize("group, loop", [(20, ""), (1, "for (var k = 0u; k <= n % 3; k++)")])
def test_a_comparison_may_change_anywhere_in_a_row(device, condition, group, loop):
    kernel = device.kernel(f"""
        @group(0) @binding(0) var<storage, read> x: array<u32>;
        @group(0) @binding(1) var<storage, read_write> y: array<u32>;
        @group(0) @binding(2) var<uniform> n: u32;
        @compute @workgroup_size({group}) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let i = id.x;
            if {condition} {{ {loop} {{ y[i] += x[i - 21] + x[2 * i] + 1; }} }}
        }}""")
    in_python = condition.replace("!(", "not (").replace("&&", "and")
    x = np.arange(1, 400, dtype=np.uint32)
    padded = np.pad(x, (0, 300))
    for n in [0, 7, 64, 101, 250, 2**32 - 30]:
        y = np.zeros(290, np.uint32)
        kernel(x, y, n, threads=300)
        with np.errstate(over="ignore"):
            taken = [
                eval(in_python, {"i": i, "n": np.uint32(n), "i32": lambda v: v.astype(np.int32)})
                for i in np.arange(290, dtype=np.uint32)
            ]
        i = np.arange(290)
        once = taken * (padded[i - 21] + padded[2 * i] + 1)
        np.testing.assert_array_equal(y, once * (n % 3 + 1 if loop else 1), f"{n=}")


def quotient(a, b):
    """As WGSL has it: towards zero, and the dividend for a divisor of 0."""
    exact = np.int64(a) / np.where(b == 0, 1, b)
    return np.trunc(exact).astype(np.int64).astype(a.dtype)


def signed(function):
    return lambda *values: function(*(v.astype(np.int32) for v in values)).astype(np.uint32)


def remainder(a, b):
    return np.where(b == 0, 0, a - quotient(a, b) * b).astype(a.dtype)


# Each way to make an index from one that moves along the row, {0}, and one that does not, {1}.
STEPS = {
    "({0} + {1})": np.add,
    "({0} - {1})": np.subtract,
    "({0} * 3 + {1})": lambda a, b: a * 3 + b,
    "({0} / {1})": quotient,
    "({0} % {1})": remainder,
    "({0} % 200 + {0} / 200)": lambda a, b: a % 200 + a // 200,
    "({0} % 256 + ({0} >> 8))": lambda a, b: a % 256 + a // 256,
    "u32(i32({0}) / i32({1}))": signed(quotient),
    "u32(i32({0}) % i32({1}))": signed(remainder),
    "min({0}, {1})": np.minimum,
    "max({1}, {0})": np.maximum,
    "u32(clamp(i32({0}), 0, i32({1})))": signed(lambda a, b: np.minimum(np.maximum(a, 0), b)),
    "select({0} - 1, {1}, {0} == 0)": lambda a, b: np.where(a == 0, b, a - 1),
    "select({0}, {0} - {1}, {0} >= {1})": lambda a, b: np.where(a >= b, a - b, a),
    "select({0}, {0} + {1}, i32({0}) < 0)": lambda a, b: np.where(a >> 31, a + b, a),
    "select({0} + 1, {0} * 2, {1} < 99)": lambda a, b: np.where(b < 99, a * 2, a + 1),
    "wrapped({0}, {1})": lambda a, b: np.where(a < b, a, quotient(a - b, b + 3)),
    "entry({0} / {1})": lambda a, b: entry(quotient(a, b)),
    "({0} + entry({1}))": lambda a, b: a + entry(b),
}
TABLE = np.random.default_rng(0).integers(0, 500, 1000, np.uint32)
EDGES = [0, 1, 2, 2**31 - 1, 2**31 - 150, 2**31, 2**31 + 150, 2**32 - 1, 2**32 - 150]


def entry(index):
    return np.where(index < len(TABLE), TABLE[index % len(TABLE)], 0).astype(np.uint32)


@pytest.mark.without_debug
@pytest.mark.parametrize("seed", range(int(os.environ.get("KERNLET_TEST_SEEDS", "19"))))
def test_an_index_may_wrap_or_clamp_anywhere_in_a_row(device, seed):
    choose = random.Random(seed)
    steps = [*choose.sample(list(STEPS), 2), list(STEPS)[seed % len(STEPS)]]
    steps = ["({0} + {1})", *choose.sample(steps, 3)]
    lines = [
        f"let v{i + 1} = {step.format(f'v{i}', f'(p[{i}] + id.y)')};"
        for i, step in enumerate(steps)
    ]
    kernel = device.kernel(f"""
        @group(0) @binding(0) var<storage, read> table: array<u32>;
        @group(0) @binding(1) var<storage, read_write> out: array<vec4u>;
        @group(0) @binding(2) var<uniform> p: vec4u;
        fn entry(i: u32) -> u32 {{ return table[i]; }}
        fn wrapped(i: u32, n: u32) -> u32 {{
            if i < n {{ out[9999999] = vec4u(entry(i) * entry(i + 1) * entry(i + 2)); return i; }}
            return (i - n) / (n + 3);
        }}
        @compute @workgroup_size(12, 2) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let v0 = id.x;
            {" ".join(lines)}
            out[id.y * 600 + id.x] = vec4u(v2, v3, v4, entry(v4));
        }}""")
    y, x = np.mgrid[:2, :600].astype(np.uint32)
    table, out = device.array(TABLE), device.zeros((2, 600, 4), np.uint32)
    for _ in range(60):
        p = [
            choose.choice(EDGES) if choose.random() < 0.3 else choose.randrange(700) for _ in steps
        ]
        values = [x]
        for step, limit in zip(steps, p, strict=True):
            values.append(STEPS[step](values[-1], y + np.uint32(limit)))
        kernel(table, out, p, threads=(600, 2))
        expected = np.dstack([*values[2:], entry(values[4])])
        np.testing.assert_array_equal(out.numpy(), expected, f"{lines} with {p=}")


@pytest.mark.parametrize("shift, width", [(-70, 50), (5, 300), (-3, 1000), (40, -90)])
def test_a_modulo_takes_the_divisors_sign(device, spirv, shift, width):
    module = spirv("""
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Out { int rests[]; };
        layout(binding = 1) uniform In { int shift, width; };
        void main() { int x = int(gl_GlobalInvocationID.x); rests[x] = (x + shift) % width; }""")
    rests = np.zeros(640, np.int32)
    device.kernel(module)(rests, (shift, width), threads=640)
    np.testing.assert_array_equal(rests, (np.arange(640) + shift) % width)


@pytest.mark.parametrize(
    "edge, mode", [("(at + size) % size", "wrap"), ("clamp(at, vec2i(), size - 1)", "edge")]
)
def test_a_loop_over_neighbours_sees_the_edges(device, edge, mode):
    kernel = device.kernel(f"""
        @group(0) @binding(0) var<storage, read> cells: array<u32>;
        @group(0) @binding(1) var<storage, read_write> sums: array<u32>;
        @group(0) @binding(2) var<uniform> size: vec2i;
        @compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let here = vec2i(id.xy);
            if any(here >= size) {{ return; }}
            var sum = 0u;
            for (var dy = -1; dy <= 1; dy++) {{
                for (var dx = -1; dx <= 1; dx++) {{
                    if dx == 0 && dy == 0 {{ continue; }}
                    let at = here + vec2(dx, dy);
                    let inside = {edge};
                    sum += cells[inside.y * size.x + inside.x];
                }}
            }}
            sums[here.y * size.x + here.x] = sum;
        }}""")
    for height, width in [(1, 1), (3, 9), (21, 64), (50, 203)]:
        cells = np.random.default_rng(0).integers(0, 99, (height, width), np.uint32)
        sums = np.zeros_like(cells)
        kernel(cells, sums, (width, height), threads=(width, height))
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(cells, 1, mode), (3, 3))
        np.testing.assert_array_equal(sums, windows.sum((2, 3)) - cells)


@pytest.mark.parametrize("groups", [(1, 1, 1), (37, 1, 1), (67, 13, 3), (3, 301, 2)])
def test_each_thread_runs_once_however_the_cores_share_the_groups(device, groups):
    kernel = device.kernel("""
        @group(0) @binding(0) var<storage, read_write> runs: array<u32>;
        @group(0) @binding(1) var<uniform> size: vec3u;
        @compute @workgroup_size(10, 3, 2) fn main(@builtin(global_invocation_id) id: vec3u) {
            runs[(id.z * size.y + id.y) * size.x + id.x] += 1;
        }""")
    size = np.multiply(groups, (10, 3, 2))
    runs = device.zeros(size.prod() + 50, np.uint32)
    for _ in range(5):
        kernel(runs, size, groups=groups)
    np.testing.assert_array_equal(runs.numpy(), np.pad(np.full(size.prod(), 5), (0, 50)))

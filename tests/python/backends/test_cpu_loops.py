"""Loops that count, which `cpu` runs without bounds checks where all of those would pass."""

import random

import numpy as np
import pytest

WRAP, COUNT, MARGIN, MOST_ROUNDS = 2**32, 300, 64, 20


def signed(value):
    return (value + 2**31) % WRAP - 2**31


# Whether the loop goes on, from its counter k and the limit n.
CONDITIONS = {
    "k < n": lambda k, n: k < n,
    "k <= n": lambda k, n: k <= n,
    "k + 3 <= n": lambda k, n: (k + 3) % WRAP <= n,
    "i32(k) < i32(n)": lambda k, n: signed(k) < signed(n),
    "i32(n) >= i32(k)": lambda k, n: signed(k) <= signed(n),
    "k > n": lambda k, n: k > n,
}
# An index from the counter k, the round r, the thread i, and the parameters a and b.
INDICES = {
    "k": lambda k, r, i, a, b: k,
    "k + b + i": lambda k, r, i, a, b: k + b + i,
    "a * k + b + 2 * i": lambda k, r, i, a, b: a * k + b + 2 * i,
    "b + i - (k << 1)": lambda k, r, i, a, b: b + i - 2 * k,
    "r * a + min(b, 250) + i": lambda k, r, i, a, b: r * a + min(b, 250) + i,
    "k * r + i": lambda k, r, i, a, b: k * r + i,
}
STARTS = [0, 0, 1, 100, 280, 299, 2**31 - 9, 2**31, WRAP - 9]


def choose_parameters(choose):
    """The first k, the limit, the step, a and b. Indices often end just at the buffer's edge."""
    first, step = choose.choice(STARTS), choose.choice([1, 1, 1, 3, 16, 0, -1, 2**31])
    limit = choose.choice([first + choose.randrange(-3, 25), 2**31 - 1, -1, COUNT, COUNT + 1])
    a = choose.choice([0, 1, 2, 17, -1, -5, 2**31, 2**30])
    b = choose.choice([0, -first, -a * first, 2 * first]) + choose.choice([0, 0, 250, 270])
    return [value % WRAP for value in (first, limit, step, a, b + choose.randrange(-2, 24))]


@pytest.mark.without_debug
@pytest.mark.parametrize("group", [1, 24])
@pytest.mark.parametrize("condition", CONDITIONS)
def test_an_index_may_leave_its_buffer_in_any_round(device, condition, group):
    loops = "".join(
        f"""case {which} {{
            for (var k = p.first; {condition}; k += p.step) {{
                sum = 3 * sum + x[{index}];
                if r >= {MOST_ROUNDS} - i % 3 {{ break; }}
                r++;
            }}
        }}"""
        for which, index in enumerate(INDICES)
    )
    kernel = device.kernel(f"""
        struct Parameters {{ first: u32, limit: u32, step: u32, a: u32, b: u32, which: u32 }}
        @group(0) @binding(0) var<storage, read> x: array<u32>;
        @group(0) @binding(1) var<storage, read_write> y: array<u32>;
        @group(0) @binding(2) var<uniform> p: Parameters;
        @compute @workgroup_size({group}) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let i = id.x;
            let n = p.limit;
            let a = p.a;
            let b = p.b;
            var sum = 0u;
            var r = 0u;
            if i % 5 == 4 {{ return; }}
            switch p.which {{ {loops} default {{}} }}
            y[i] = sum;
        }}""")
    values = np.arange(1, COUNT + 2 * MARGIN + 1, dtype=np.uint32)
    x, inside = device.array(values)[MARGIN:-MARGIN], values[MARGIN:-MARGIN].tolist()
    choose = random.Random(condition)
    for which, index in [*enumerate(INDICES.values())] * 60:
        first, limit, step, a, b = choose_parameters(choose)
        expected = [0] * 24
        for i in (i for i in range(24) if i % 5 != 4):
            for r in range(MOST_ROUNDS - i % 3 + 1):
                k = (first + r * step) % WRAP
                if not CONDITIONS[condition](k, limit):
                    break
                at = index(k, r, i, a, b) % WRAP
                expected[i] = (3 * expected[i] + (inside[at] if at < COUNT else 0)) % WRAP
        y = np.zeros(24, np.uint32)
        p = {"first": first, "limit": limit, "step": step, "a": a, "b": b, "which": which}
        kernel(x, y, p, threads=24)
        assert y.tolist() == expected, p


@pytest.mark.without_debug
@pytest.mark.parametrize("rows", [7, 8, 9])
@pytest.mark.parametrize("short_by", [0, 1, 40])
def test_a_loop_writes_nothing_past_the_end(device, rows, short_by):
    kernel = device.kernel("""
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @group(0) @binding(1) var<uniform> size: vec2u;
        @compute @workgroup_size(32) fn main(@builtin(global_invocation_id) id: vec3u) {
            var at = id.x;
            for (var row = 0u; row < size.y; row++) {
                y[at] += row + 1;
                at += size.x;
            }
        }""")
    whole, length = device.zeros(1024, np.uint32), 8 * 64 - short_by
    kernel(whole[:length], (64, rows), threads=64)
    expected = np.repeat(np.arange(1, 17), 64) * (np.arange(1024) < min(length, rows * 64))
    np.testing.assert_array_equal(whole.numpy(), expected)


@pytest.mark.without_debug
def test_the_rows_of_a_sparse_matrix_may_be_empty_or_malformed(device):
    kernel = device.kernel("""
        @group(0) @binding(0) var<storage, read> starts: array<u32>;
        @group(0) @binding(1) var<storage, read> columns: array<u32>;
        @group(0) @binding(2) var<storage, read> values: array<u32>;
        @group(0) @binding(3) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {
            var sum = 0u;
            for (var k = starts[id.x]; k < starts[id.x + 1]; k++) {
                sum += values[k] * values[columns[k]];
            }
            y[id.x] = sum;
        }""")
    starts = np.uint32([0, 5, 5, 3, 90, 91, 100, 101, 120])
    columns, values = np.uint32(np.arange(200) * 7 % 130), np.arange(1, 201, dtype=np.uint32)
    y = np.zeros(8, np.uint32)
    kernel(starts, device.array(columns)[:90], device.array(values)[:100], y, threads=8)
    columns[90:], values[100:] = 0, 0
    products = values * values[columns]
    assert y.tolist() == [products[starts[i] : starts[i + 1]].sum() for i in range(8)]

"""Threads across vector lanes: masks, lockstep, and each width of vector."""

import ctypes
import mmap
import os
import platform

import numpy as np
import pytest

from helpers import needs, pinned_zig, run_python, shell_program

TYPES = {"u32": np.uint32, "f16": np.float16, "f64": np.float64, "vec4f": np.float32}
COUNT = 37
# Each kernel beside what it does, with indices past the end dropped or read as zero.
ACCESSES = {
    "y[i] = x[i];": lambda i: (i, i),
    "if i % 3 != 1 { y[i] = x[i + 2]; }": lambda i: (i, i + 2) if i % 3 != 1 else None,
    "if i < 36 { y[i + 1] = x[i - 1]; }": lambda i: (i + 1, i - 1) if i < 36 else None,
    "y[i * 2] = x[i * 3];": lambda i: (i * 2, i * 3),
    "y[36 - i] = x[i * i % 41];": lambda i: (36 - i, i * i % 41),
    "if i % 2 == 0 { y[min(i, 50)] = x[i ^ 5]; }": lambda i: None if i % 2 else (i, i ^ 5),
}


def against_a_guard_page(values, at_end):
    """A copy of `values` that ends, or starts, where all access is refused."""
    page = mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, 3 * page), np.uint8)
    for guard in (pages, pages[2 * page :]):
        place = (guard.ctypes, ctypes.c_size_t(page))
        if os.name == "nt":
            assert ctypes.windll.kernel32.VirtualProtect(*place, 1, ctypes.byref(ctypes.c_ulong()))
        else:
            assert ctypes.CDLL(None).mprotect(*place, 0) == 0
    start = 2 * page - values.nbytes if at_end else page
    copy = pages[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[:] = values
    return copy


@pytest.mark.parametrize("name, group", [("u32", 64), ("u32", 5), *((t, 24) for t in [*TYPES][1:])])
@pytest.mark.without_debug
def test_a_masked_lane_touches_no_memory(device, name, group):
    needs(device, *{name} & {"f16", "f64"})
    cases = "".join(f"case {k} {{ {text} }}" for k, text in enumerate(ACCESSES))
    kernel = device.kernel(f"""{"enable f16;" * (name == "f16")}
        @group(0) @binding(0) var<storage, read> x: array<{name}>;
        @group(0) @binding(1) var<storage, read_write> y: array<{name}>;
        @group(0) @binding(2) var<uniform> which: u32;
        @compute @workgroup_size({group})
        fn main(@builtin(global_invocation_id) id: vec3u) {{
            let i = id.x;
            if i >= 60 {{ return; }}
            switch which {{ {cases} default {{}} }}
        }}""")
    width = 4 if name == "vec4f" else 1
    values = np.arange(1, COUNT * width + 1).astype(TYPES[name]).reshape(COUNT, width)
    # Only cpu reads the host's pages where they lie.
    for at_end in (True, False):
        for which, move in enumerate(ACCESSES.values()):
            expected = np.full_like(values, 200)
            x, y = (against_a_guard_page(each, at_end) for each in (values, expected))
            if device.kind == "cpu":
                x, y = device.wrap(x), device.wrap(y)
            kernel(x, y, which, threads=60).wait()
            for to, source in filter(None, map(move, range(60))):
                if 0 <= to < COUNT:
                    expected[to] = values[source] if 0 <= source < COUNT else 0
            np.testing.assert_array_equal(np.asarray(y), expected, err_msg=[*ACCESSES][which])


@pytest.mark.parametrize("name, width", [("u32", 1), ("vec2u", 2), ("vec4u", 4)])
@pytest.mark.without_debug
def test_lanes_may_leave_the_pattern_that_they_start_in(device, name, width):
    kernel = device.kernel(f"""
        @group(0) @binding(0) var<storage, read> x: array<{name}>;
        @group(0) @binding(1) var<storage, read_write> y: array<{name}>;
        @group(0) @binding(2) var<uniform> start: u32;
        var<workgroup> sums: array<{name}, 32>;
        @compute @workgroup_size(32)
        fn main(@builtin(local_invocation_index) i: u32) {{
            var place = i / 2 * 5 + i % 2;
            for (var round = 0u; round < arrayLength(&y) / 8; round++) {{
                sums[i] += x[start + place] + 3 * x[start + place + 7];
                place += i * round / 40;
            }}
            y[i] = sums[i];
        }}""")
    x = np.random.default_rng(0).integers(1, 1000, (120, width), np.uint32)
    padded = np.vstack([x, np.zeros((1, width), np.uint32)])
    i = np.arange(32)
    places = i // 2 * 5 + i % 2 + np.cumsum([0 * i, *(i * r // 40 for r in range(3))], 0)
    for start in (0, 9, 60, 2**32 - 3):
        near, far = (padded[np.minimum((start + places + gap) % 2**32, 120)] for gap in (0, 7))
        y = np.zeros((32, width), np.uint32)
        kernel(x, y, start, groups=1)
        np.testing.assert_array_equal(y, (near + 3 * far).sum(0))


@pytest.mark.parametrize("group", [4, 8, 64])
@pytest.mark.without_debug
def test_a_lane_that_leaves_a_loop_keeps_its_doubles(device, group):
    needs(device, "f64")
    kernel = device.kernel(f"""
        @group(0) @binding(0) var<storage, read_write> x: array<f64>;
        var<workgroup> rounds: array<u32, {group}>;
        @compute @workgroup_size({group})
        fn main(@builtin(global_invocation_id) id: vec3u,
                @builtin(local_invocation_index) i: u32) {{
            rounds[i] = id.x * id.x % 11;
            var value = x[id.x];
            for (var k = 0u; k < rounds[i]; k++) {{ value *= 3.0lf; }}
            x[id.x] = select(value, -value, id.x % 3 == 0);
        }}""")
    i = np.arange(128)
    x = i + 2.0**30
    expected = x * 3.0 ** (i * i % 11) * np.where(i % 3, 1, -1)
    kernel(x, threads=len(x))
    np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize("group, width", [(8, 8), (32, 32), (96, 32)])
@pytest.mark.without_debug
def test_the_lanes_of_a_subgroup_run_in_lockstep(device, group, width):
    if device.kind != "cpu":
        pytest.skip("no language promises this, and a GPU's lanes may drift apart")
    kernel = device.kernel(f"""
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        var<workgroup> sums: array<u32, {group}>;
        @compute @workgroup_size({group})
        fn main(@builtin(local_invocation_index) i: u32) {{
            sums[i] = x[i];
            for (var gap = 1u; gap < {width}; gap *= 2) {{
                if i % {width} >= gap {{ sums[i] += sums[i - gap]; }}
            }}
            x[i] = sums[i];
        }}""")
    x = np.random.default_rng(0).integers(0, 100, (group // width, width), np.uint32)
    expected = x.cumsum(1)
    kernel(x, groups=1)
    np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize("without", ["avx512f", "avx", "sse4.1"])
@pytest.mark.without_debug
def test_narrower_vectors_give_the_same(device, tmp_path, without):
    if device.kind != "cpu" or platform.machine() != "x86_64":
        pytest.skip("needs cpu on x86-64")
    narrower = f'exec "{pinned_zig()}" "$@" -mno-{without}'
    folder = os.path.dirname(__file__)
    files = [__file__, f"{folder}/test_cpu_rows.py", f"{folder}/../wgsl/test_wgsl_random.py"]
    result = run_python(
        device,
        *["-m", "pytest", "-q", "-k", "not narrower", *files],
        timeout=500,
        KERNLET_CLANG=shell_program(tmp_path / "zig", narrower),
        KERNLET_CACHE_DIR=str(tmp_path / "cache"),
        KERNLET_TEST_DEVICES="cpu",
        KERNLET_TEST_SEEDS="3",
    )
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(("name", "dtype"), [("u32", np.uint32), ("i64", np.int64)])
@pytest.mark.without_debug
def test_a_divisor_of_zero_in_one_lane_spares_the_others(device, name, dtype):
    needs(device, *{name} & {"i64"})
    top = np.iinfo(dtype).max
    kernel = device.kernel(f"""
        @group(0) @binding(0) var<storage, read_write> out: array<vec2<{name}>>;
        @compute @workgroup_size(7)
        fn main(@builtin(global_invocation_id) id: vec3u,
                @builtin(local_invocation_id) at: vec3u) {{
            let divisor = {name}(at[i32(id.x % 5) - 1]);
            out[id.x] = vec2({top} / divisor, {top} % divisor);
        }}""")
    out = np.zeros((70, 2), dtype)
    kernel(out, threads=70)
    divisors = [max(i % 7 * (i % 5 == 1), 1) for i in range(70)]
    assert out.tolist() == [list(divmod(top, divisor)) for divisor in divisors]

"""What the lanes of a vector hold after they have left a loop in different rounds."""

import numpy as np
import pytest

from helpers import needs

MAIN = "@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u)"
OUT = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;"


@pytest.mark.parametrize("counter", ["a", "b", "c"])
def test_a_return_from_nested_loops_gives_each_threads_own_counters(device, counter):
    out = np.zeros(64, np.uint32)
    device.kernel(f"""{OUT}
        @group(0) @binding(1) var<uniform> n: u32;
        fn find(key: u32) -> u32 {{
            var a = 0u; var b = 0u; var c = 0u;
            for (; a < n; a++) {{ for (b = 0; b < n; b++) {{ for (c = 0; c < n; c++) {{
                if (a * n + b) * n + c == key {{ return {counter}; }}
            }} }} }}
            return {counter};
        }}
        {MAIN} {{ out[id.x] = find(id.x) + subgroupOr(0u); }}""")(out, 4, threads=64)
    assert out.tolist() == np.indices((4, 4, 4))["abc".index(counter)].ravel().tolist()


def test_a_vector_that_a_loop_read_is_read_again_after_it(device):
    items, out = np.arange(80, dtype=np.uint32).reshape(20, 4), np.zeros(64, np.uint32)
    device.kernel(f"""{OUT}
        @group(0) @binding(1) var<storage> items: array<vec4u>;
        {MAIN} {{
            var i = 0u;
            loop {{ let item = items[i]; if item.x >= id.x {{ break; }} i++; }}
            let found = items[i];
            out[id.x] = found.y;
        }}""")(out, items, threads=64)
    assert out.tolist() == [-(-i // 4) * 4 + 1 for i in range(64)]


@pytest.mark.parametrize("name", ["u32", "i32", "u64", "i64"])
def test_a_lane_that_never_entered_a_loop_does_not_divide_by_its_zero(device, name):
    needs(device, *["i64"] * name.endswith("64"))
    out = np.zeros(64, np.uint32)
    device.kernel(f"""{OUT} {MAIN} {{
        if id.x % 2 == 0 {{ return; }}
        let n = {name}(id.x) + 100;
        var d = {name}(1);
        loop {{ d += 1; if n % d == 0 {{ break; }} }}
        out[id.x] = u32(n / d) + subgroupOr(0u);
    }}""")(out, threads=64)
    largest = [next(n // d for d in range(2, n + 1) if n % d == 0) for n in range(100, 164)]
    assert out.tolist() == [each * (i % 2) for i, each in enumerate(largest)]


@pytest.mark.parametrize(
    "use",
    [
        "if ok { out[id.x] = 1; }",
        "out[select(64, id.x, ok)] = 1;",
        "for (var k = 0u; k < limit; k++) { if ok { out[id.x] = 1; } }",
    ],
)
@pytest.mark.parametrize("line", ["ok = ok && check(ok, N);", "ok = !(!ok | !(ok & (N < limit)));"])
@pytest.mark.without_debug
def test_a_condition_that_each_line_uses_twice_compiles(device, line, use):
    out = np.zeros(64, np.uint32)
    device.kernel(f"""{OUT}
        @group(0) @binding(1) var<uniform> limit: u32;
        fn check(so_far: bool, i: u32) -> bool {{ return so_far && i < limit; }}
        {MAIN} {{
            var ok = id.x * id.x < 1600;
            {" ".join(line.replace("N", str(n)) for n in range(60))}
            {use}
        }}""")(out, 100, threads=64)
    assert out.tolist() == [1] * 40 + [0] * 24


@pytest.mark.parametrize(
    "more",
    [
        "if sum >= 256 { sum = rounds; out[i] = 1; }",
        "for (var k = 256u; k < sum; k++) { out[i] = 1; }",
        "loop { let old = atomicLoad(&total);"
        "       if atomicCompareExchangeWeak(&total, old, old + sum).exchanged { break; } }",
    ],
    ids=["branch", "loop", "retry"],
)
@pytest.mark.without_debug
def test_atomics_that_no_thread_waits_for_leave_the_lanes_in_lockstep(device, more):
    """Each round lacks the barrier before its first store, within runs of 32 threads."""
    if device.kind != "cpu":
        pytest.skip("no language promises this, and a GPU's lanes may drift apart")
    out = np.zeros(64, np.uint32)
    device.kernel(f"""{OUT}
        @group(0) @binding(1) var<uniform> rounds: u32;
        var<workgroup> w: array<atomic<u32>, 64>;
        var<workgroup> total: atomic<u32>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{
            var sum = 0u;
            for (var round = 0u; round < rounds; round++) {{
                atomicStore(&w[i], 0);
                workgroupBarrier();
                atomicAdd(&w[i], 1);
                workgroupBarrier();
                for (var k = i & ~31u; k < i; k++) {{ sum += atomicLoad(&w[k]); }}
                {more}
            }}
            out[i] = sum;
        }}""")(out, 3, groups=1)
    assert out.tolist() == [3 * (i % 32) for i in range(64)]


@pytest.mark.parametrize(
    "take",
    [
        "while !atomicCompareExchangeWeak(&lock, 0, 1).exchanged {}",
        "var held = false; while !held { if atomicExchange(&lock, 1) == 0 { held = true; } }",
    ],
)
@pytest.mark.without_debug
def test_threads_that_wait_for_a_lock_run_one_at_a_time(device, take):
    if device.kind != "cpu":
        pytest.skip("no language promises that the wait ends")
    out = np.zeros(1, np.uint32)
    device.kernel(f"""{OUT}
        var<workgroup> lock: atomic<u32>;
        var<workgroup> count: u32;
        {MAIN} {{ {take} count += 1; out[0] = count; atomicStore(&lock, 0); }}""")(out, groups=1)
    assert out[0] == 64


@pytest.mark.parametrize("leave", ["return", "break", "continue"])
def test_lanes_meet_again_after_an_arm_that_some_of_them_leave(device, leave):
    out, a = np.zeros(128, np.uint32), np.arange(80, dtype=np.uint32)
    device.kernel(f"""{OUT}
        @group(0) @binding(1) var<storage> a: array<u32>;
        fn count(i: u32) {{
            for (var round = 0u; round < a[2]; round++) {{
                if i % 2 == 0 {{
                    for (var k = 0u; k < a[i % 5]; k++) {{ out[64 + i] += a[k + i]; }}
                    if a[i] % 4 == 0 {{ {leave}; }}
                    out[64 + i] += 1;
                }}
                out[i] += subgroupAdd(1u);
            }}
        }}
        {MAIN} {{ count(id.x); out[64 + id.x] = subgroupAdd(1u); }}""")(out, a, threads=64)
    size = int(out[64])
    assert out.tolist() == [2 * (size * 3 // 4) * (i % 4 != 0) for i in range(64)] + [size] * 64
    assert size >= 4

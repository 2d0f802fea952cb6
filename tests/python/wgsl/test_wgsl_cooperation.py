"""Atomics, subgroup operations and workgroup memory in WGSL."""

import numpy as np
import pytest

from helpers import needs
from wgsl_cases import DTYPES, THREADS, Case, check, integers

ATOMICS = {
    "Add": np.add,
    "Sub": np.subtract,
    "Min": np.minimum,
    "Max": np.maximum,
    "And": np.bitwise_and,
    "Or": np.bitwise_or,
    "Xor": np.bitwise_xor,
    "Exchange": lambda old, value: value,
}


@pytest.mark.parametrize("scalar", ["i32", "u32", "i64", "u64"])
def test_atomics_return_the_old_value_and_store_the_new(device, scalar):
    if scalar.endswith("64"):
        needs(device, "i64", "atomic_i64")
    # Each row is an operation, in storage and then in workgroup memory.
    calls = [f"atomic{name}(CELL, value)" for name in ATOMICS]
    calls += [
        f"atomicCompareExchangeWeak(CELL, {old}, value).old_value" for old in ["first", "~first"]
    ]
    cells = ["&cells[i]", "&shared_cells[i]"]
    body = "".join(
        f"""atomicStore({cell}, first);
            found[row][0][i] = {call.replace("CELL", cell)};
            found[row][1][i] = atomicLoad({cell});
            row++;"""
        for cell in cells
        for call in calls
    )
    kernel = device.kernel(f"""
        alias Pair = array<array<{scalar}, {THREADS}>, 2>;
        @group(0) @binding(0) var<storage> given: Pair;
        @group(0) @binding(1) var<storage, read_write> cells: array<atomic<{scalar}>>;
        @group(0) @binding(2) var<storage, read_write> found: array<Pair>;
        var<workgroup> shared_cells: array<atomic<{scalar}>, {THREADS}>;
        @compute @workgroup_size({THREADS}) fn main(@builtin(local_invocation_index) i: u32) {{
            let first = given[0][i];
            let value = given[1][i];
            var row = 0;
            {body}
        }}""")
    rng = np.random.default_rng(0)
    first, value = integers(rng, scalar, ()), integers(rng, scalar, (), turn=1)
    found = np.zeros((len(cells) * len(calls), 2, THREADS), DTYPES[scalar])
    kernel(np.stack([first, value]), np.zeros_like(first), found, groups=1)
    stored = [operation(first, value) for operation in ATOMICS.values()] + [value, first]
    np.testing.assert_array_equal(found, [[first, new] for new in stored] * len(cells))


@pytest.mark.without_debug
def test_contended_atomics_lose_nothing(device):
    kernel = device.kernel("""
        struct Totals { sum: atomic<u32>, low: atomic<i32>, looped: atomic<u32> }
        @group(0) @binding(0) var<storage, read_write> totals: Totals;
        @group(0) @binding(1) var<storage, read_write> histogram: array<atomic<u32>>;
        var<workgroup> bins: array<atomic<u32>, 16>;
        @compute @workgroup_size(64)
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) i: u32) {
            atomicAdd(&totals.sum, id.x);
            atomicMin(&totals.low, 5 - i32(id.x));
            loop {
                let old = atomicLoad(&totals.looped);
                if i > 0 { break; }
                if atomicCompareExchangeWeak(&totals.looped, old, old + 3).exchanged { break; }
            }
            atomicAdd(&bins[id.x * id.x % 19], 1u);
            workgroupBarrier();
            atomicAdd(&histogram[i], atomicLoad(&bins[i]));
        }""")
    totals, histogram = device.zeros(1, kernel.bindings["totals"].dtype), np.zeros(16, np.uint32)
    kernel(totals, histogram, threads=6400)
    ids = np.arange(6400)
    assert totals.numpy()[0].tolist() == (ids.sum(), 5 - 6399, 300)
    np.testing.assert_array_equal(histogram, np.bincount(ids * ids % 19)[:16])


def test_float_atomics(device):
    needs(device, "atomic_f32")
    total = np.zeros(2, np.float32)
    device.kernel("""
        @group(0) @binding(0) var<storage, read_write> total: array<atomic<f32>>;
        @compute @workgroup_size(64) fn main() {
            atomicAdd(&total[0], 0.5);
            atomicSub(&total[1], 0.25);
        }""")(total, groups=10)
    assert total.tolist() == [320, -160]


def test_workgroup_memory_starts_at_zero_in_every_group(device):
    kernel = device.kernel(
        """
        struct Mixed { flag: bool, grid: array<array<vec3f, 5>, 7>, count: atomic<u32>, m: mat2x2f }
        override length = 1u;
        var<workgroup> mixed: array<Mixed, 2>;
        var<workgroup> sized: array<u32, length>;
        var<workgroup> single: u32;
        @group(0) @binding(0) var<storage, read_write> seen: array<f32>;
        struct Ids { @builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) i: u32 }
        @compute @workgroup_size(4, 2) fn main(ids: Ids) {
            if ids.i == 7 {
                var sum = f32(single);
                single = 9;
                for (var n = 0u; n < 70; n++) {
                    let each = &mixed[n / 35];
                    sum += dot(each.grid[n % 7][n % 5], vec3(1)) + f32(sized[n]);
                    each.grid[n % 7][n % 5] = vec3(1);
                    sized[n] = 1;
                }
                sum += f32(mixed[1].flag) + f32(atomicAdd(&mixed[1].count, 1u)) + mixed[1].m[1][1];
                mixed[1].flag = true;
                mixed[1].m[1][1] = 1;
                seen[ids.group.x] = sum;
            }
            let nine = workgroupUniformLoad(&single);
            if ids.i == 0 { seen[ids.group.x + 50] = f32(nine); }
        }""",
        constants={"length": 70},
    )
    seen = np.full(100, -1, np.float32)
    kernel(seen, groups=50)
    assert seen.tolist() == [0] * 50 + [9] * 50


def test_threads_that_return_do_not_hold_up_a_barrier(device):
    values = np.arange(40, dtype=np.uint32)
    device.kernel("""
        @group(0) @binding(0) var<storage, read_write> values: array<u32>;
        var<workgroup> tile: array<u32, 64>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
            if i >= arrayLength(&values) { return; }
            tile[i] = values[i];
            workgroupBarrier();
            values[i] = tile[39 - i];
        }""")(values, groups=1)
    assert values.tolist() == list(range(39, -1, -1))


@pytest.mark.parametrize("rounds", ["2u", "min(2u, 2 + i)"], ids=["constant", "from the thread"])
def test_each_thread_keeps_its_own_across_barriers_in_functions(device, rounds):
    values = np.arange(96, dtype=np.uint32).reshape(3, 32)
    expected = values.astype(np.int64)
    for _ in range(2):
        expected = expected * 2 + expected.sum(1, keepdims=True)
    device.kernel(f"""
        @group(0) @binding(0) var<storage, read_write> values: array<u32>;
        var<workgroup> tile: array<u32, 32>;
        var<workgroup> remaining: u32;
        var<private> calls = 10u;
        fn total(i: u32, own: ptr<function, u32>) -> u32 {{
            var step = 16u;
            tile[i] = *own;
            for (; step > 0; step /= 2) {{
                workgroupBarrier();
                if i < step {{ tile[i] += tile[i + step]; }}
            }}
            calls += i;
            *own *= 2;
            return workgroupUniformLoad(&tile[0]);
        }}
        @compute @workgroup_size(4, 4, 2)
        fn main(@builtin(local_invocation_index) i: u32, @builtin(workgroup_id) group: vec3u,
                @builtin(local_invocation_id) at: vec3u) {{
            let place = &values[group.x * 32 + at.z * 16 + at.y * 4 + at.x];
            var own = *place;
            for (var n = 0u; n < {rounds}; n++) {{
                let sum = total(i, &own);
                own += sum;
            }}
            if i == 0 {{ remaining = group.x; }}
            loop {{
                *place = own + calls;
                if workgroupUniformLoad(&remaining) == 0 {{ return; }}
                own += 1000;
                if i == 0 {{ remaining--; }}
            }}
        }}""")(values, groups=3)
    np.testing.assert_array_equal(values, expected + 10 + 2 * np.arange(32) + [[0], [1000], [2000]])


def subgroup_size(device):
    ids = np.zeros((THREADS, 4), np.uint32)
    device.kernel(f"""
        enable subgroups;
        @group(0) @binding(0) var<storage, read_write> ids: array<vec4u>;
        @compute @workgroup_size({THREADS}) fn main(@builtin(local_invocation_index) i: u32,
                @builtin(subgroup_size) size: u32, @builtin(subgroup_invocation_id) lane: u32,
                @builtin(subgroup_id) number: u32, @builtin(num_subgroups) count: u32) {{
            ids[i] = vec4(size, lane, number, count);
        }}""")(ids, groups=1)
    size = int(ids[0, 0])
    assert ids.tolist() == [[size, i % size, i // size, THREADS // size] for i in range(THREADS)]
    return size


def subgroup_cases(a, scalar, size):
    """Small whole numbers, so that every order of summing gives the same."""
    groups = a.reshape(-1, size, *a.shape[1:])
    thread = np.arange(THREADS)
    first, lane = thread // size * size, thread % size

    def reduced(operation):
        return operation.reduce(groups, 1, dtype=a.dtype).repeat(size, 0)

    def scanned(operation, exclusive):
        scan = operation.accumulate(groups, 1, dtype=a.dtype)
        if exclusive:
            scan = np.roll(scan, 1, 1)
            scan[:, 0] = operation.identity
        return scan.reshape(a.shape)

    rows = {
        "subgroupMin(a)": reduced(np.minimum),
        "subgroupMax(a)": reduced(np.maximum),
        "subgroupBroadcastFirst(a)": a[first],
        "subgroupBroadcast(a, 3u)": a[first + 3],
        f"subgroupShuffle(a, i * 3 % {size})": a[first + thread * 3 % size],
        "subgroupShuffleXor(a, 3u)": a[thread ^ 3],
        f"select(a, subgroupShuffleUp(a, 2u), i % {size} >= 2)": a[thread - 2 * (lane >= 2)],
        f"select(a, subgroupShuffleDown(a, 1u), i % {size} < {size - 1})": a[
            thread + (lane < size - 1)
        ],
        "quadBroadcast(a, 2u)": a[thread // 4 * 4 + 2],
        "quadSwapX(a)": a[thread ^ 1],
        "quadSwapY(a)": a[thread ^ 2],
        "quadSwapDiagonal(a)": a[thread ^ 3],
    }
    for name, operation in [("Add", np.add), ("Mul", np.multiply)]:
        rows[f"subgroup{name}(a)"] = reduced(operation)
        rows[f"subgroupInclusive{name}(a)"] = scanned(operation, exclusive=False)
        rows[f"subgroupExclusive{name}(a)"] = scanned(operation, exclusive=True)
    if scalar != "f32":
        rows |= {f"subgroup{name}(a)": reduced(ATOMICS[name]) for name in ["And", "Or", "Xor"]}
    return [Case(expression, (a,), scalar, expected) for expression, expected in rows.items()]


def test_subgroup_operations(device):
    needs(device, "subgroups")
    size, rng = subgroup_size(device), np.random.default_rng(3)
    cases = subgroup_cases(integers(rng, "i32", ())[::-1], "i32", size)
    cases += subgroup_cases(rng.integers(0, 2**32, (THREADS, 3), np.uint32), "u32", size)
    cases += subgroup_cases(rng.choice(np.float32([1, -1, 2, 0.5]), (THREADS, 2)), "f32", size)
    votes = rng.random(THREADS) < 0.5
    votes[:size] = True
    groups = votes.reshape(-1, size)
    ballot = np.packbits(np.pad(groups, ((0, 0), (0, 128 - size))), 1, "little").view(np.uint32)
    cases += [
        Case("subgroupAll(a)", (votes,), "bool", groups.all(1).repeat(size)),
        Case("subgroupAny(!a)", (votes,), "bool", (~groups).any(1).repeat(size)),
        Case("subgroupBallot(a)", (votes,), "u32", ballot.repeat(size, 0)),
        Case("subgroupElect()", (), "bool", np.arange(THREADS) % size == 0),
    ]
    check(device, cases, "subgroups")


def test_subgroups_run_on_over_the_rows_of_a_group(device):
    needs(device, "subgroups")
    kernel = device.kernel("""
        @group(0) @binding(0) var<storage, read_write> out: array<vec4u>;
        @compute @workgroup_size(3, 5, 3)
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) at: vec3u,
                @builtin(subgroup_invocation_id) lane: u32, @builtin(num_subgroups) count: u32) {
            out[(id.z * 10 + id.y) * 6 + id.x] = vec4(lane, count, at.y, at.z);
        }""")
    out, size = np.zeros((3, 10, 6, 4), np.uint32), device.limits["subgroup_size"]
    kernel(out, groups=(2, 2))
    z, y, x = np.indices((3, 10, 6))
    lanes = ((z * 5 + y % 5) * 3 + x % 3) % size
    np.testing.assert_array_equal(out, np.stack([lanes, 0 * x - -45 // size, y % 5, z], -1))

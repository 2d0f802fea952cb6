"""Kernels whose length, loops or loads the compiler rewrites."""

import numpy as np
import pytest

import kernlet as kl

FRAME = """
@group(0) @binding(0) var<storage, read_write> out: array<u32>;
@group(0) @binding(1) var<storage> a: array<u32>;
@group(0) @binding(2) var<uniform> n: u32;
var<workgroup> tile: array<u32, 64>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
    let i = id.x;
    var h = a[i];
    BODY
    out[i] = h;
}
"""
A = np.random.default_rng(0).integers(0, 2**32, 256, dtype=np.uint32)
THREAD = np.arange(128)


def run(device, body, n, has_parts=False):
    out, kernel = np.zeros(128, np.uint32), device.kernel(FRAME.replace("BODY", body))
    assert device.backend == "vulkan" or ("part1(" in kernel.code) == has_parts
    kernel(out, A, n, threads=128)
    return out


@pytest.mark.parametrize("shape", ["straight", "returns", "in a loop", "barriers"])
def test_a_long_kernel_keeps_its_values_from_end_to_end(device, shape):
    extra = {
        "returns": "if h % 64 == 0 { out[i] = Ku; return; }",
        "barriers": "tile[i % 64] = h; workgroupBarrier(); h += tile[63 - i % 64]; "
        "workgroupBarrier();",
    }
    step = """
        own[h % 4] += a[h >> 23];
        if (h > first) == odd { h = h * Ku + own[Ku % 4]; } else { h ^= a[(i + Ku) % 256]; }
        h += (h >> 3) * (h >> 5) + (h >> 7) * (h >> 9) + (h >> 11) * (h >> 13) + n;
    """
    steps, rounds = 200, 2 if shape == "in a loop" else 1
    lines = [step + extra.get(shape, "") * (k % 10 == 0) for k in range(steps)]
    body = "".join(line.replace("K", str(k)) for k, line in enumerate(lines))
    body = f"for (var r = 0u; r < n; r++) {{ {body} }}" if rounds > 1 else body
    body = "let first = h; let odd = h % 2 == 1; var own: array<u32, 4>;" + body
    got = run(device, body, rounds, device.backend == "cpu" or shape in ("straight", "returns"))

    h = first = A[:128]
    own, returned = np.zeros((128, 4), np.uint32), np.full(128, -1)
    for k in [*range(steps)] * rounds:
        own[THREAD, h % 4] += np.pad(A, (0, 256))[h >> 23]
        h = np.where((h > first) == first % 2, h * k + own[:, k % 4], h ^ A[(THREAD + k) % 256])
        h += (h >> 3) * (h >> 5) + (h >> 7) * (h >> 9) + (h >> 11) * (h >> 13) + rounds
        if shape == "returns" and k % 10 == 0:
            returned[(h % 64 == 0) & (returned < 0)] = k
        if shape == "barriers" and k % 10 == 0:
            h += h.reshape(2, 64)[:, ::-1].ravel()
    np.testing.assert_array_equal(got, np.where(returned < 0, h, returned))


@pytest.mark.parametrize("n", [0, 1, 9])
def test_an_array_that_a_loop_updates_in_place_can_be_indexed_around_it(device, n):
    body = """
        var own = array(1u, 2u, 3u, 4u);
        for (var outer = 0u; outer < n; outer++) {
            own[h % 4] += 5;
            for (var k = 0u; k < n; k++) {
                own[0] += own[1] * a[i + k];
                if own[0] % 8 == 0 { break; }
                own[2] ^= own[0];
            }
            h += own[(h >> 8) % 4];
        }"""
    expected = []
    for i in range(128):
        h, own = int(A[i]), [1, 2, 3, 4]
        for _ in range(n):
            own[h % 4] += 5
            for k in range(n):
                own[0] += own[1] * int(A[i + k])
                if own[0] % 8 == 0:
                    break
                own[2] ^= own[0]
            h += own[(h >> 8) % 4]
        expected.append(h % 2**32)
    assert run(device, body, n).tolist() == expected


@pytest.mark.parametrize("count", [64, 67, 71, 128])
def test_a_long_loop_of_a_known_count_runs_each_round_once(device, count):
    got = run(device, f"for (var k = 0u; k < {count}; k++) {{ h = h * n + a[i + k]; }}", 3)
    h = A[:128]
    for k in range(count):
        h = h * 3 + A[k : k + 128]
    np.testing.assert_array_equal(got, h)


def test_a_load_is_repeated_after_a_store_that_may_change_it(device):
    body = "out[i] = 1; h = out[i]; out[i * n] = 7; h += out[i] + out[i];"
    assert run(device, body, 1).tolist() == [15] * 128


@pytest.mark.parametrize(("kind", "default"), [("u32", 7), ("f32", -0.5)])
def test_a_select_on_an_arrays_length_gives_its_default(device, kind, default):
    body = f"h = bitcast<u32>(select({kind}({default}), b[i * n], i * n < arrayLength(&b)));"
    extra = f"@group(0) @binding(3) var<storage> b: array<{kind}>;"
    out, b = np.zeros(128, np.uint32), np.arange(100, dtype=f"{kind[0]}4")
    device.kernel(extra + FRAME.replace("BODY", body))(out=out, a=A, n=1, b=b, threads=128)
    assert out.view(b.dtype).tolist() == [*range(100)] + [default] * 28


def call_tree(depth):
    calls = "".join(f"fn f{k + 1}(x: u32) -> u32 {{ return f{k}(f{k}(x)); }}" for k in range(depth))
    leaf = "fn f0(x: u32) -> u32 { return x * 3 + a[x >> 24]; }"
    return leaf + calls + FRAME.replace("BODY", f"h = f{depth}(h);")


def test_a_call_tree_runs_unless_inlining_would_blow_it_up(device):
    out, h = np.zeros(128, np.uint32), A[:128]
    device.kernel(call_tree(6))(out, A, 0, threads=128)
    for _ in range(2**6):
        h = h * 3 + A[h >> 24]
    np.testing.assert_array_equal(out, h)
    with pytest.raises(kl.CompileError, match="with its calls inlined"):
        device.kernel(call_tree(15))

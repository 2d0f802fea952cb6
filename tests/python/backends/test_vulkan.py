"""What only the Vulkan back end does: patched SPIR-V, descriptor paths and driver limits."""

import contextlib
import os

import numpy as np
import pytest

import kernlet as kl
from helpers import needs, run_python, run_script

# Every driver allows 65,535 groups an axis, and most allow no more on y and z.
PAST_THE_LIMIT = [(70_001, 1, 2), (2, 70_001, 1), (1, 3, 131_071)]

IDS_WGSL = """
@group(0) @binding(0) var<storage, read_write> out: array<vec4u>;
@compute @workgroup_size(2, 1, 1)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u,
        @builtin(num_workgroups) n: vec3u, @builtin(local_invocation_index) lane: u32) {
    out[((group.z * n.y + group.y) * n.x + group.x) * 2 + lane] += vec4u(id, n.x + n.y + n.z);
}
"""

IDS_GLSL = """
layout(local_size_x = 2) in;
layout(set = 3, binding = 7) buffer Out { uvec4 items[]; };
uint number() {
    return (gl_WorkGroupID.z * gl_NumWorkGroups.y + gl_WorkGroupID.y) * gl_NumWorkGroups.x
        + gl_WorkGroupID.x;
}
void main() {
    uvec3 n = gl_NumWorkGroups;
    items[number() * 2 + gl_LocalInvocationIndex] += uvec4(gl_GlobalInvocationID, n.x + n.y + n.z);
}
"""


def expected_ids(groups):
    z, y, x = np.indices((groups[2], groups[1], 2 * groups[0])).reshape(3, -1)
    return np.stack([x, y, z, np.full_like(x, sum(groups))], axis=1)


# SPIR-V 1.0 and 1.5 differ in what an entry point must list.
@pytest.mark.parametrize("language", ["wgsl", "vulkan1.0", "vulkan1.2"])
def test_every_group_runs_once_with_its_own_ids(vulkan_device, spirv, language):
    kernel = vulkan_device.kernel(
        IDS_WGSL if language == "wgsl" else spirv(IDS_GLSL, "--target-env", language)
    )
    for groups in [(3, 4, 5), *PAST_THE_LIMIT]:
        expected = expected_ids(groups)
        # From the second word, where no storage binding may start.
        counts = vulkan_device.array([9, *groups], np.uint32)[1:]
        for given in (groups, counts):
            out = vulkan_device.zeros(expected.shape, np.uint32)
            kernel(out, groups=given)
            np.testing.assert_array_equal(out.numpy(), expected)


def test_a_graph_folds_the_counts_of_each_replay_afresh(vulkan_device):
    kernel = vulkan_device.kernel(IDS_WGSL)
    counts = vulkan_device.zeros(3, np.uint32)
    out = vulkan_device.zeros((300_000, 4), np.uint32)
    with vulkan_device.record() as graph:
        kernel(out, groups=counts)
    expected = np.zeros(out.shape, np.uint32)
    for groups in [(2, 70_001, 1), (2, 2, 2), (70_001, 0, 1)]:
        counts.write(groups)
        graph()
        ids = expected_ids(groups)
        expected[: len(ids)] += ids.astype(np.uint32)
    np.testing.assert_array_equal(out.numpy(), expected)


def test_indirect_counts_too_large_to_fold_are_an_error(vulkan_device):
    # In a process of its own, since the device is lost afterwards.
    script = f"""
out = kl.zeros((4, 4), "uint32")
try:
    kl.kernel({IDS_WGSL!r})(out, groups=kl.array([70000, 2**31, 1], "uint32"))
    out.numpy()
except kl.DeviceError as error:
    print(error)
"""
    assert "indirect launch did not run" in run_script(vulkan_device, script)


def test_array_lengths_are_exact(vulkan_device):
    needs(vulkan_device, "f16")
    kernel = vulkan_device.kernel("""
        enable f16;
        struct Tailed { head: f16, tail: array<f16> }
        @group(0) @binding(0) var<storage, read_write> lengths: vec2u;
        @group(1) @binding(0) var<storage, read_write> plain: array<f16>;
        @group(2) @binding(0) var<storage, read> tailed: Tailed;
        @compute @workgroup_size(8)
        fn main(@builtin(local_invocation_index) i: u32) {
            lengths = vec2u(arrayLength(&plain), arrayLength(&tailed.tail));
            plain[i] += 1.0h;
        }
    """)
    lengths = vulkan_device.zeros(2, np.uint32)
    for n in range(5):
        whole = vulkan_device.zeros(8, np.float16)
        kernel(lengths, whole[:n], vulkan_device.zeros(2 * n + 4, np.uint8), groups=1)
        assert lengths.numpy().tolist() == [n, n + 1]
        assert whole.numpy().tolist() == [1] * n + [0] * (8 - n)


def test_the_end_of_the_largest_binding_can_be_read_and_written(vulkan_device):
    limits = vulkan_device.limits
    caps = limits["max_storage_binding_size"], limits["max_buffer_size"], limits["memory_size"] // 2
    size = min(*caps, 7 << 29)
    kernel = vulkan_device.kernel("""
        @group(0) @binding(0) var<storage, read_write> data: array<u32>;
        @compute @workgroup_size(1)
        fn main() { data[arrayLength(&data) - 1] = data[arrayLength(&data) - 2] + 1; }
    """)
    data = vulkan_device.empty(size // 4, np.uint32)
    data[-2:].write([41, 0])
    kernel(data, groups=1)
    assert data[-2:].numpy().tolist() == [41, 42]
    del data
    vulkan_device.trim()


@pytest.mark.parametrize("recorded", [False, True])
def test_commands_that_share_bytes_stay_in_order_among_those_that_do_not(vulkan_device, recorded):
    kernel = vulkan_device.kernel("""
        @group(0) @binding(0) var<storage, read> x: array<u32>;
        @group(0) @binding(1) var<storage, read_write> y: array<u32>;
        @group(0) @binding(2) var<uniform> a: u32;
        @compute @workgroup_size(64)
        fn main(@builtin(global_invocation_id) id: vec3u) {
            y[id.x] = 3 * y[id.x] + x[arrayLength(&x) - 1 - id.x] + a;
        }
    """)
    rng = np.random.default_rng(0)
    expected = rng.integers(0, 2**32, (40, 1024), np.uint32)
    rows = vulkan_device.array(expected)
    with vulkan_device.record() if recorded else contextlib.nullcontext() as graph:
        for step in range(500):
            # Two rows each, so that some ranges overlap only in part.
            x, y = rng.choice(39, 2)
            if abs(x - y) < 2:
                continue
            if step % 16 < 4:
                rows[y : y + 2].write(rows[x : x + 2])
                expected[y : y + 2] = expected[x : x + 2]
            else:
                kernel(rows[x : x + 2], rows[y : y + 2], step, threads=2048)
                expected[y : y + 2] = 3 * expected[y : y + 2] + np.flip(expected[x : x + 2]) + step
    if recorded:
        graph()
    np.testing.assert_array_equal(rows.numpy(), expected)


def test_large_values_in_flight_keep_their_own_bytes(vulkan_device):
    kernel = vulkan_device.kernel("""
        @group(0) @binding(0) var<storage, read> given: array<u32>;
        @group(0) @binding(1) var<storage, read_write> sums: array<u32>;
        @compute @workgroup_size(1)
        fn main() { sums[given[0]] = given[1] + given[arrayLength(&given) - 1]; }
    """)
    count = 300
    sums = vulkan_device.zeros(count, np.uint32)
    for i in range(count):
        given = np.arange(i, i + 50 * i + 2, dtype=np.uint32)
        kernel(given.tobytes(), sums, groups=1)
    np.testing.assert_array_equal(sums.numpy(), 52 * np.arange(count) + 2)


def test_more_bindings_than_can_be_pushed(vulkan_device):
    # Drivers push at most 32 descriptors.
    spaces = ["storage"] * 26 + ["uniform"] * 10
    declarations = "".join(
        f"@group({i % 4}) @binding({i}) var<{space}> v{i}: u32;\n" for i, space in enumerate(spaces)
    )
    terms = " + ".join(f"v{i} * {i}" for i in range(len(spaces)))
    kernel = vulkan_device.kernel(f"""{declarations}
        @group(0) @binding(99) var<storage, read_write> total: u32;
        @compute @workgroup_size(1) fn main() {{ total += {terms}; }}
    """)
    values = np.random.default_rng(1).integers(0, 100, (200, len(spaces)))
    total = vulkan_device.zeros(1, np.uint32)
    for row in values.tolist():
        kernel(total=total, groups=1, **{f"v{i}": value for i, value in enumerate(row)})
    assert total.numpy()[0] == (values @ np.arange(len(spaces))).sum()


def test_spirv_keeps_push_constants_and_lengths_when_patched(vulkan_device, spirv):
    source = """
        layout(local_size_x = 64) in;
        layout(set = 1, binding = 0) buffer Data { uint data[]; };
        layout(set = 0, binding = 4) readonly buffer Other { uint other[]; };
        layout(push_constant) uniform Push { uint amount; };
        void main() { data[gl_GlobalInvocationID.x] = amount + other.length(); }
    """
    kernel = vulkan_device.kernel(spirv(source))
    for length in (3, 0):
        whole = vulkan_device.zeros(128, np.uint32)
        kernel(vulkan_device.zeros(length, np.uint32), whole[:64], 10, groups=2)
        # The second group writes past the binding, which must not reach the rest of the buffer.
        assert whole.numpy().tolist() == [10 + length] * 64 + [0] * 64


def test_a_push_constant_block_past_the_limit_is_named(vulkan_device, spirv):
    source = """
        layout(local_size_x = 1) in;
        layout(binding = 0) buffer Data { float data; };
        layout(push_constant) uniform Push { float values[4096]; };
        void main() { data = values[4095]; }
    """
    with pytest.raises(kl.CompileError, match="16384 bytes of push constants"):
        vulkan_device.kernel(spirv(source))


@pytest.mark.skipif(os.environ.get("KERNLET_VULKAN_DISABLE") == "all", reason="this is that run")
def test_all_of_the_above_without_optional_features(vulkan_device):
    result = run_python(
        vulkan_device,
        *["-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "not too_large"],
        KERNLET_TEST_DEVICES=vulkan_device.id,
        KERNLET_VULKAN_DISABLE="all",
    )
    assert result.returncode == 0, result.stdout + result.stderr

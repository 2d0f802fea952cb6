"""`exact`: whether the threads that round a launch up to whole groups may write."""

import numpy as np
import pytest

WGSL = """
@group(0) @binding(0) var<storage, read_write> cells: array<u32>;
@group(0) @binding(1) var<storage, read_write> count: atomic<u32>;
var<workgroup> arrived: atomic<u32>;
@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    atomicAdd(&arrived, 1);
    workgroupBarrier();
    cells[id.y * 10 + id.x] = atomicLoad(&arrived) * 10000 + id.y * 100 + id.x;
    atomicAdd(&count, 1);
}"""
GLSL = """#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) buffer Cells { uint cells[]; };
layout(binding = 1) buffer Count { uint count; };
shared uint arrived;
void main() {
    uvec3 id = gl_GlobalInvocationID;
    atomicAdd(arrived, 1);
    barrier();
    cells[id.y * 10 + id.x] = arrived * 10000 + id.y * 100 + id.x;
    atomicAdd(count, 1);
}"""
CELLS = 640000 + np.arange(10)[:, None] * 100 + np.arange(10)


@pytest.mark.parametrize("source", [WGSL, GLSL], ids=["wgsl", "glsl"])
def test_surplus_threads_meet_at_barriers_but_write_no_buffer(device, source):
    kernel = device.kernel(source, exact=True)
    cells, count = device.zeros((10, 10), np.uint32), device.zeros(1, np.uint32)
    kernel(cells, count, threads=(10, 10))
    np.testing.assert_array_equal(cells.numpy(), CELLS)
    assert count.numpy()[0] == 100


def test_each_launch_of_a_graph_keeps_its_own_count(device):
    kernel = device.kernel(WGSL, exact=True)
    cells, count = device.zeros(100, np.uint32), device.zeros(1, np.uint32)
    with device.record() as graph:
        kernel(cells, count, threads=(3, 5))
        kernel(cells, count, threads=(10, 9))
    graph()
    assert count.numpy()[0] == 15 + 90


def test_whole_groups_have_no_surplus(device):
    kernel = device.kernel(WGSL, exact=True)
    cells, count = device.zeros(100, np.uint32), device.zeros(1, np.uint32)
    kernel(cells, count, groups=1)
    kernel(cells, count, groups=device.array([1, 1, 1], np.uint32))
    assert count.numpy()[0] == 128


def test_surplus_threads_write_no_texel(device):
    kernel = device.kernel(
        """
        @group(0) @binding(0) var image: texture_storage_2d<r32uint, write>;
        @compute @workgroup_size(8, 8)
        fn main(@builtin(global_invocation_id) id: vec3u) { textureStore(image, id.xy, vec4u(7)); }
        """,
        exact=True,
    )
    expected = np.zeros((8, 8), np.uint32)
    image = device.texture(expected, "r32uint")
    kernel(image, threads=(3, 2))
    expected[:2, :3] = 7
    np.testing.assert_array_equal(image.numpy().reshape(8, 8), expected)


ID = "@builtin(global_invocation_id) id: vec3u"
COUNT = "@group(0) @binding(0) var<storage, read_write> count: atomic<u32>;"


def threads_that_write(device, source, **options):
    count = np.zeros(1, np.uint32)
    device.kernel(source, **options)(count, threads=(10, 3))
    return count[0]


@pytest.mark.parametrize(
    ("parameters", "body", "knows_of_groups"),
    [
        ("", "", False),
        (ID, "n = min(id.x + 1, 1);", False),
        (f"{ID}, @builtin(local_invocation_index) unused: u32", "", False),
        ("ids: Ids", "n = min(ids.id.x + 1, 1);", False),
        ("ids: Ids", "n = min(ids.group.x + 1, 1);", True),
        ("@builtin(num_workgroups) groups: vec3u", "n = min(groups.x, 1);", True),
        ("@builtin(local_invocation_id) local: vec3u", "n = min(local.x + 1, 1);", True),
        ("", "storageBarrier();", True),
        ("", "n = atomicLoad(&zero) + 1;", True),
        ("", "n = subgroupMax(n);", True),
    ],
)
def test_by_default_only_a_kernel_that_knows_of_groups_gets_whole_ones(
    device, parameters, body, knows_of_groups
):
    source = f"""{COUNT}
        var<workgroup> zero: atomic<u32>;
        struct Ids {{ {ID}, @builtin(workgroup_id) group: vec3u }}
        @compute @workgroup_size(8, 4)
        fn main({parameters}) {{ var n = 1u; {body} atomicAdd(&count, n); }}"""
    assert threads_that_write(device, source) == (64 if knows_of_groups else 30)
    assert threads_that_write(device, source, exact=True) == 30
    assert threads_that_write(device, source, exact=False) == 64


@pytest.mark.parametrize(("builtin", "expected"), [("GlobalInvocationID", 30), ("WorkGroupID", 64)])
def test_the_same_in_glsl_and_spirv(device, spirv, builtin, expected):
    source = f"""
        layout(local_size_x = 8, local_size_y = 4) in;
        layout(binding = 0) buffer Count {{ uint count; }};
        void main() {{ atomicAdd(count, min(gl_{builtin}.x + 1, 1)); }}"""
    assert threads_that_write(device, "#version 450" + source) == expected
    assert threads_that_write(device, spirv(source)) == expected


def test_a_surplus_thread_does_not_wait_for_its_own_writes(device):
    count = np.zeros(1, np.uint32)
    device.kernel(f"""{COUNT}
        @compute @workgroup_size(64) fn main() {{ while atomicAdd(&count, 1) < 100 {{}} }}
    """)(count, threads=5)
    assert count[0] == 105

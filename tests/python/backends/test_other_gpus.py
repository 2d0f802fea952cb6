"""Vulkan on GPUs that are not here, through stand_in_libvulkan.cpp over the software driver."""

import functools
import re
import textwrap
from pathlib import Path

import pytest

from helpers import run_script
from stand_in import build_library

PRELUDE = """
import ctypes
driver = ctypes.CDLL("libvulkan.so.1")
def variable(name, kind=ctypes.c_int):
    return kind.in_dll(driver, "stand_in_" + name)
"""

COUNTING = """
device = kl.Device()
count = device.zeros(1, np.uint32)
SOURCE = '''
    @group(0) @binding(0) var<storage, read_write> count: atomic<u32>;
    @compute @workgroup_size(1) fn main() { atomicAdd(&count, 1u); }'''
kernel = device.kernel(SOURCE)
cost, longest = (variable(name, ctypes.c_double) for name in ("seconds_a_group", "longest_submit"))
submits = variable("submits")
def launch(times, groups=1):
    for _ in range(times):
        kernel(count, groups=groups)
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return functools.cache(lambda: build_library(tmp_path_factory.mktemp("vk") / "libvulkan.so.1"))


@pytest.fixture
def on_stand_in(vulkan_device, build):
    if vulkan_device.kind != "software":
        pytest.skip("the stand-in goes over a software driver")
    loader = re.search(r"/.*/libvulkan\.so.*", Path("/proc/self/maps").read_text())[0]

    def run(*parts, **environment):
        script = PRELUDE + "".join(map(textwrap.dedent, parts))
        return run_script(vulkan_device, script, STAND_IN_LOADER=loader, **build(), **environment)

    return run


def test_slow_launches_and_graphs_stay_under_the_watchdog(on_stand_in):
    script = """
        cost.value = 1e-4
        launch(200, groups=500)  # Never measured.
        device.wait()
        launch(200)
        launch(200, groups=500)
        with device.record() as long:
            launch(200, groups=500)
        with device.record() as short:
            launch(60, groups=10)
        for graph in [long] * 2 + [short] * 100:
            graph()
        assert count.numpy() == 4 * 200 * 500 + 200 + 100 * 600
        assert longest.value < 0.2
    """
    on_stand_in(COUNTING, script)


def test_a_graph_of_quick_launches_replays_whole(on_stand_in):
    script = """
        cost.value = 1e-6
        with device.record() as graph:
            launch(1000)
        graph().wait()
        submits.value = variable("recorded_launches").value = 0
        for _ in range(20):
            graph().wait()
        assert (submits.value, variable("recorded_launches").value) == (20, 0)
        assert count.numpy() == 21_000
    """
    on_stand_in(COUNTING, script)


@pytest.mark.parametrize("recorded", [False, True])
def test_submits_shrink_when_a_kernel_becomes_slower(on_stand_in, recorded):
    script = f"""
        other = device.kernel(SOURCE)
        def work():
            launch(50)
            other(count, groups=1)
        if {recorded}:
            with device.record() as graph:
                work()
            work = graph
        for cost.value in (1e-6, 1e-2):
            for _ in range(20):
                longest.value = 0
                work()
                device.wait()
        assert longest.value < 0.2
        assert count.numpy() == 40 * 51
    """
    on_stand_in(COUNTING, script)


def test_a_submit_that_the_watchdog_ends_is_an_error(on_stand_in):
    script = """
        cost.value = 3
        try:
            kernel(count, groups=1).wait()
        except kl.DeviceError as error:
            print(error)
    """
    assert "longer than the driver allows" in on_stand_in(COUNTING, script)


def test_a_kernel_with_subgroups_gets_the_size_that_it_reads(on_stand_in):
    """The stand-in has sizes from 8 to 32, and lets a group of up to 16 subgroups require one."""
    script = """
        device = kl.Device()
        assert [device.limits[f"{end}subgroup_size"] for end in ("min_", "", "max_")] == [8, 32, 32]
        VARYING, FULL = 1, 2
        for size, value, expected in [
            ("64", "subgroupAdd(1u)", (32, FULL)),
            ("64", "lanes", (32, FULL)),
            ("8, 8", "lanes", (32, 0)),
            ("1024", "lanes", (0, VARYING | FULL)),
            ("64", "1u", (0, 0)),
        ]:
            parameter = "@builtin(subgroup_size) lanes: u32" * (value == "lanes")
            device.kernel(f'''
                @group(0) @binding(0) var<storage, read_write> out: u32;
                @compute @workgroup_size({size}) fn main({parameter}) {{ out = {value}; }}''')
            assert (variable("required_size").value, variable("stage_flags").value) == expected
    """
    on_stand_in(script)


def test_a_kernel_may_ask_for_another_size(on_stand_in):
    script = """
        assert "subgroup_size_control" in kl.Device().features
        source = "@compute @workgroup_size(%d) fn main() {}"
        kl.kernel(source % 128, subgroup_size=8)
        assert (variable("required_size").value, variable("stage_flags").value) == (8, 2)
        try:
            kl.kernel(source % 256, subgroup_size=8)
        except kl.CompileError as error:
            print(error)
    """
    assert "Its sizes are: 16, 32. That size needs a group of at most 128" in on_stand_in(script)


# The validation layers of Debian 12 would report the extension as unknown.
WITH_MATRICES = {"VK_INSTANCE_LAYERS": "", "KERNLET_VULKAN_DISABLE": ""}
MATRICES = """
variable("has_matrices").value = 1
PRODUCT = '''enable f16; enable wgpu_cooperative_matrix;
    @group(0) @binding(0) var<storage, read> a: array<f16>;
    @group(0) @binding(1) var<storage, read_write> c: array<f32>;
    var<workgroup> tile: array<f16, 256>;
    @compute @workgroup_size(%s) fn main(@builtin(local_invocation_index) i: u32) {
        for (var j = i; j < 256; j += 32) { tile[j] = a[j]; }
        workgroupBarrier();
        let left = coopLoadT<coop_mat16x16<f16, A>>(&tile[0], 16);
        let right = coopLoadT<coop_mat16x16<f16, B>>(&tile[0], 16);
        coopStoreT(coopMultiplyAdd(left, right, coop_mat16x16<f32, C>()), &c[0], 16);
    }'''
"""


def test_matrices_get_whole_subgroups_on_a_gpu_with_two_sizes(on_stand_in):
    script = """
        FULL = 2
        for size, asked, expected in [
            ("32", None, 32), ("96", None, 32), ("128", None, 64), ("128", 32, 32),
            ("16, 4", None, 64), ("8, 4", None, 32),
        ]:
            kl.kernel(PRODUCT % size, subgroup_size=asked)
            assert variable("required_size").value == expected
            assert variable("stage_flags").value == FULL
        x = kl.zeros((256, 256), np.float16)
        kl.ops.matmul(x, x)
        print(variable("required_size").value)
    """
    assert on_stand_in(MATRICES, script, **WITH_MATRICES) == "32\n"


def test_a_barrier_orders_group_memory_in_vulkans_memory_model(on_stand_in):
    code = on_stand_in(MATRICES, 'print(kl.kernel(PRODUCT % "64").code)', **WITH_MATRICES)
    assert "OpMemoryModel Logical Vulkan" in code
    pointers = re.findall(r"(%\w+) = OpAccessChain %_ptr_Workgroup", code)
    access = rf"Op(?:Store|CooperativeMatrixLoadKHR %\w+) (?:{'|'.join(pointers)}) .*"
    accesses = re.findall(access, code)
    assert len(accesses) > 3
    assert all(re.search(r"MakePointer\w+\|NonPrivatePointer", each) for each in accesses)


NEEDS = {
    "shaderSharedFloat32AtomicAdd": "atomicAdd(total, 1.0);",
    "shaderSharedFloat32Atomics": "atomicExchange(total, 1.0);",
    "shaderImageFloat32AtomicAdd": "imageAtomicAdd(floats, ivec2(0), 1.0);",
    "VK_SUBGROUP_FEATURE_QUAD_BIT": "total = subgroupQuadSwapVertical(total);",
    "shaderImageGatherExtended": "total = textureGatherOffset(photo, vec2(0), ivec2(total)).x;",
    "shaderStorageImageReadWithoutFormat": "total = imageLoad(any_format, ivec2(0)).x;",
    "shaderStorageImageWriteWithoutFormat": "imageStore(any_format, ivec2(0), vec4(total));",
}


@pytest.mark.parametrize("lacked", NEEDS)
def test_a_feature_that_the_driver_lacks_is_named(on_stand_in, lacked):
    unformatted = "layout(binding = 2) uniform image2D any_format;" * ("Format" in lacked)
    script = f"""
        variable("lacks", ctypes.c_char_p).value = name = b"{lacked}"
        try:
            kl.kernel('''#version 450
                #extension GL_EXT_shader_atomic_float : require
                #extension GL_EXT_shader_image_load_formatted : require
                layout(binding = 0, r32f) uniform image2D floats;
                layout(binding = 1) uniform sampler2D photo;
                {unformatted}
                shared float total;
                void main() {{ {NEEDS[lacked]} }}''')
        except kl.CompileError as error:
            print(error)
    """
    assert f"needs Vulkan's {lacked}, which" in on_stand_in(script)


NARROW_STORAGE = {
    "storageBuffer16BitAccess": (16, "layout(binding = 1) buffer"),
    "uniformAndStorageBuffer16BitAccess": (16, "layout(binding = 1) uniform"),
    "storagePushConstant16": (16, "layout(push_constant) uniform"),
    "storageBuffer8BitAccess": (8, "layout(binding = 1) buffer"),
    "uniformAndStorageBuffer8BitAccess": (8, "layout(binding = 1) uniform"),
    "storagePushConstant8": (8, "layout(push_constant) uniform"),
}


@pytest.mark.parametrize("lacked", NARROW_STORAGE)
def test_each_narrow_storage_feature_is_checked_alone(on_stand_in, lacked):
    script = f"""
        variable("lacks", ctypes.c_char_p).value = name = b"{lacked}"
        for feature, (bits, block) in {NARROW_STORAGE}.items():
            try:
                kl.kernel(f'''#version 450
                    #extension GL_EXT_shader_{{bits}}bit_storage : require
                    layout(local_size_x = 1) in;
                    layout(binding = 0) buffer Out {{{{ uint wide; }}}};
                    {{block}} In {{{{ uint{{bits}}_t narrow; }}}};
                    void main() {{{{ wide = uint(narrow); }}}}''')
            except kl.CompileError as error:
                print(feature, f"Vulkan's {{feature}}," in str(error))
    """
    assert on_stand_in(script) == f"{lacked} True\n"


def test_a_device_can_be_lowered_to_the_minimum_limits(vulkan_device):
    """`make test` runs the tests of `ops` that way."""
    script = 'print(*map(kl.Device().limits.get, ["max_group_memory", "max_group_threads"]))'
    assert run_script(vulkan_device, script, KERNLET_VULKAN_LIMITS="minimum") == "16384 128\n"


def test_a_driver_without_addresses_is_named(vulkan_device):
    script = """
        try:
            kl.kernel('''#version 450
                #extension GL_EXT_buffer_reference : require
                layout(local_size_x = 1) in;
                layout(buffer_reference) buffer Cell { int value; };
                layout(push_constant) uniform Given { Cell cell; };
                void main() { cell.value = 1; }''')
        except kl.CompileError as error:
            print("bufferDeviceAddress" in str(error), "addresses" in kl.Device().features)
    """
    found = run_script(vulkan_device, script, KERNLET_VULKAN_DISABLE="bufferDeviceAddress")
    assert found == "True False\n"

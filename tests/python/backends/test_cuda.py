"""The cuda back end: its host code over a stand-in driver, and what needs a real GPU."""

import textwrap

import numpy as np
import pytest

from helpers import DOUBLE, SAXPY, run_script
from stand_in import DRIVER, assemble, build_driver

PRELUDE = f"""
import ctypes, re, time
CLEAR = "kernel void clear(device int* x) {{ *x = 0; }}"
driver = ctypes.CDLL("{DRIVER}", winmode=0)
def variable(name, kind=ctypes.c_int):
    return kind.in_dll(driver, "stand_in_" + name)
"""


@pytest.fixture(scope="module")
def over_stand_in(tmp_path_factory):
    environment = build_driver(tmp_path_factory.mktemp("stand-in"))
    environment["KERNLET_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))

    def run(script, **variables):
        return run_script(None, PRELUDE + textwrap.dedent(script), **environment, **variables)

    return run


def test_every_call_has_the_context_and_leaves_the_thread_without(over_stand_in):
    over_stand_in("""
        device = kl.Device()
        kernel, x, y = device.kernel(SAXPY), device.array([1.0, 2.0]), device.zeros(2)
        with device.record() as graph:
            kernel(x, y, 2, threads=2)
            y.write(x)
        with device.profile():
            graph()
        device.wrap(np.zeros(3))
        assert x.numpy().tolist() == [1, 2]
        del kernel, x, y, graph
        device.wait()
        device.trim()
        assert variable("stray_calls").value == 0
        current = ctypes.c_void_p()
        driver.cuCtxGetCurrent(ctypes.byref(current))
        assert current.value is None
    """)


def test_a_grid_that_cuda_cannot_launch_becomes_a_loop(over_stand_in):
    over_stand_in("""
        kernel, x, y = kl.kernel(SAXPY), kl.zeros(2), kl.zeros(2)
        resident = [2 * 100, 1, 1]
        for groups, grid in [((70000, 65535, 2), [70000, 65535, 2]), ((1, 1, 65536), resident),
                             (kl.array([5, 1, 1], np.uint32), resident)]:
            kernel(x, y, 2, groups=groups).wait()
            assert list(variable("grid", ctypes.c_uint * 3)) == grid
    """)


@pytest.mark.parametrize("capability", [75, 90])
def test_the_looping_form_is_valid_ptx(over_stand_in, capability):
    script = f"""
        variable("capability").value = {capability}
        kernel = kl.kernel("var<workgroup> w: array<f32, 64>;" + SAXPY.replace(
            "y[id.x] +=", "w[id.x % 64] = a; workgroupBarrier(); y[id.x] += w[3] *"))
        kernel(kl.zeros(2), kl.zeros(2), 2, groups=(1, 70000)).wait()
        ptx = variable("ptx", ctypes.c_char_p).value.decode()
        assert ptx != kernel.code
        print(ptx)
    """
    assert assemble(over_stand_in(script), f"sm_{capability}") == ""


def test_msl_needs_clang_only_until_it_is_in_the_cache(over_stand_in):
    script = """
        variable("block_threads").value = 256
        kernel = kl.kernel(CLEAR)
        print(kernel.max_group_size)
        for groups, size in [(1, 1000), ((1, 70000), 32)]:
            kernel(kl.zeros(1, np.int32), groups=groups, group_size=size).wait()
    """
    assert over_stand_in(script) == over_stand_in(script, KERNLET_CLANG="none") == "1024\n"


COUNTED = [
    "for (var i = 0u; i < p.x; i++) { BODY }",
    "for (var i = p.y; i < p.x; i += 256) { BODY }",
    "for (var i = p.y; i + 4 <= p.x; i += 4) { BODY }",
    "for (var i = p.x; i > 0; i--) { BODY }",
    "for (var i = 0u; i != p.x; i += 3) { BODY }",
    "for (var i = 0u; i < 100; i += 3) { BODY }",
    "for (var i = 0u; i < 4 && p.y + i < p.x; i++) { BODY }",
    "for (var i = 128u; i > 0; i >>= 1) { BODY }",
    "for (var i = 0; i < i32(p.x); i++) { BODY }",
    "for (var i = -i32(p.x); i <= i32(p.x); i++) { BODY }",
    "for (var i = i32(p.x); i >= 0; i--) { BODY }",
    "for (var i = i32(local); i < i32(p.x); i += 64) { BODY }",
    "var i = -4; loop { BODY i += 2; if i > 4 { break; } }",
]
HIDDEN = [
    "for (var i = p.x; i <= p.x; i--) { BODY }",
    "for (var i = 0u; i < p.x; i += 3) { BODY }",
    "for (var i = 0u; i < p.x; i += 1 << 30) { BODY }",
    "for (var i = i32(p.y); i < i32(p.x); i++) { BODY if x[0] > 9 { break; } }",
    "for (var i = i32(p.y); i < i32(x[0]); i++) { BODY }",
    "var i = 1; loop { BODY i += 2; if i >= i32(p.x) { break; } }",
    "for (var v = p; v.x <= p.x; v -= vec2u(1)) { let i = v.x; BODY }",
]


def test_only_the_counters_that_nvidia_miscounts_are_hidden_from_it(over_stand_in):
    """The zero that hides a loop is the only `& 12` in the code."""
    script = f"""
        for loop in {COUNTED + HIDDEN}:
            kernel = kl.kernel('''
                @group(0) @binding(0) var<storage, read_write> x: array<f32>;
                @group(0) @binding(1) var<uniform> p: vec2u;
                @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) local: u32) {{
            ''' + loop.replace("BODY", "x[i] += 1;") + "}}")
            if re.search("and.b32 .*, 12;", kernel.code):
                print(loop)
    """
    assert over_stand_in(script).splitlines() == HIDDEN


def test_an_array_that_names_no_gpu_is_refused_by_its_address(over_stand_in):
    script = """
        class Array:
            __cuda_array_interface__ = {"shape": (4,), "typestr": "<f4", "data": (4096, False)}
        assert kl.Device().from_dlpack(Array()).shape == (4,)
        variable("owner").value = 1
        try:
            kl.Device().from_dlpack(Array())
        except kl.ArgumentError as error:
            print(error)
    """
    assert "on another GPU" in over_stand_in(script)


def test_a_wait_times_out_and_a_fault_reaches_every_future(over_stand_in):
    output = over_stand_in("""
        import threading
        kernel, x, y = kl.kernel(SAXPY), kl.zeros(2), kl.zeros(2)
        result = variable("event_result")
        def later(value):
            threading.Timer(0.05, setattr, (result, "value", value)).start()

        result.value = 600
        future = kernel(x, y, 2, threads=2)
        try:
            future.wait(timeout=0.02)
        except TimeoutError:
            print("timed out")
        later(0)
        future.wait()

        result.value = 600
        futures = [kernel(x, y, 2, threads=2) for _ in range(2)]
        later(700)
        for future in futures:
            try:
                future.wait()
            except kl.DeviceError as error:
                print(error)
    """)
    assert output.startswith("timed out\n")
    assert output.count("A kernel has faulted") == 2


def test_another_librarys_capture_survives_all_that_kernlet_does(over_stand_in):
    over_stand_in("""
        import asyncio, threading
        device = kl.Device()
        lent = [device.zeros(1 << 22).__dlpack__(stream=64) for _ in range(3)]
        variable("capturing", ctypes.c_size_t).value = 64
        lent.clear()
        time.sleep(0.1)
        assert variable("full_waits").value == 0

        kernel, x, y = device.kernel(SAXPY), device.array([1.0, 2.0]), device.zeros(2)
        assert variable("full_waits").value == 1 and device.memory().in_use < 1 << 22
        kernel(x, y, 2, threads=2).wait()
        asyncio.run(asyncio.wait_for(kernel(x, y, 2, threads=2), 60))
        try:
            x.__dlpack__(stream=64)
            assert False
        except kl.ArgumentError as error:
            assert "capturing" in str(error)
        device.trim()
        assert variable("spoiled").value == 0

        # Nor does an error about a capture lose the device.
        variable("event_result").value = 900
        threading.Timer(0.05, setattr, (variable("event_result"), "value", 0)).start()
        assert x.numpy().tolist() == [1, 2]
    """)


def test_a_launch_goes_to_its_arrays_stream_and_a_capture_keeps_what_it_uses(over_stand_in):
    over_stand_in("""
        class Array:
            def __init__(self, stream, address=4096):
                self.__cuda_array_interface__ = {
                    "shape": (4,), "typestr": "<f4", "data": (address, False), "stream": stream}

        def refusal(*arguments):
            try:
                kernel(*arguments, 2, threads=4)
            except kl.ArgumentError as error:
                return str(error)

        device, stream = kl.Device(), variable("stream", ctypes.c_size_t)
        kernel, y = device.kernel(SAXPY), device.zeros(1 << 20)
        kernel(Array(64), y, 2, threads=4).wait()
        assert stream.value == 64
        kernel(y[:4], y[4:], 2, threads=4).wait()
        assert stream.value != 64

        variable("capturing", ctypes.c_size_t).value = 64
        kernel(Array(64), y, 2, threads=4)
        assert "'y' is a NumPy array" in refusal(Array(64), np.zeros(4, np.float32))
        assert "'y' is on another stream" in refusal(Array(64), Array(128, 8192))
        assert (stream.value, variable("spoiled").value) == (64, 0)
        variable("capturing", ctypes.c_size_t).value = 0

        y[:4].numpy()
        assert variable("full_waits").value == 1
        del y
        assert device.memory().in_use >= 4 << 20
        driver.stand_in_drop_graph()
        assert device.memory().in_use == 0 and variable("stray_calls").value == 0
    """)


@pytest.mark.parametrize("arch", ["sm_70", "sm_75", "sm_80"])
def test_the_code_for_an_older_gpu_multiplies_matrices(cuda, arch):
    script = """
        a, b = np.random.default_rng(0).integers(-4, 5, (2, 300, 300)).astype(np.float16)
        got = kl.ops.matmul(kl.array(a), kl.array(b)).numpy()
        np.testing.assert_array_equal(got, a.astype(np.float32) @ b)
        print(kl.kernel(SAXPY).code)
    """
    assert f".target {arch}" in run_script(cuda, script, KERNLET_CUDA_ARCH=arch)


def test_wgsl_needs_only_the_driver(cuda):
    run_script(cuda, DOUBLE, PATH="", KERNLET_CLANG="none", KERNLET_CACHE_BYTES="0")


@pytest.mark.parametrize("recorded", [False, True])
def test_small_launches_that_overlap_still_see_each_others_writes(cuda, recorded):
    """Each launch reads what other groups wrote in the last, and overwrites what they read."""
    rotate = cuda.kernel("""
        kernel void rotate(const device uint* from, device uint* to, constant uint& one,
                           uint i [[thread_position_in_grid]], uint n [[threads_per_grid]]) {
            uint value = from[(i + 1031) % n];
            for (uint k = 0; k < i % 1999; ++k) value = value * one + one - 1;
            to[i] = value + one;
        }""")
    start = np.arange(8192, dtype=np.uint32)
    a, b, one = cuda.array(start), cuda.zeros(8192, np.uint32), cuda.array([1], np.uint32)

    def chain():
        for _ in range(250):
            rotate(a, b, 1, threads=8192, group_size=256)
            rotate(b, a, one, threads=8192, group_size=256)

    if recorded:
        with cuda.record() as graph:
            chain()
    for _ in range(4):
        (graph if recorded else chain)()
    np.testing.assert_array_equal(a.numpy(), np.roll(start, -1031 * 2000) + 2000)


def test_an_array_of_more_elements_than_an_index_reaches_is_not_cut_short(cuda):
    if cuda.limits["memory_size"] < 32 << 30:
        pytest.skip("needs 16 GiB to spare")
    huge = cuda.empty(2**32 + 2)
    huge[:4].write([1, 2, 3, 4])
    y = cuda.zeros(4)
    cuda.kernel(SAXPY)(huge, y, 2, threads=4)
    assert y.numpy().tolist() == [2, 4, 6, 8]
    del huge
    cuda.trim()


def test_wrapping_memory_that_is_wrapped_already_still_works(cuda):
    host = np.ones(4096, np.float32)
    whole, part = cuda.wrap(host), cuda.wrap(host[100:103])
    cuda.kernel(SAXPY)(cuda.array([1.0, 2.0, 3.0]), part, 2, threads=3).wait()
    assert whole.numpy()[99:104].tolist() == [1, 3, 5, 7, 1]

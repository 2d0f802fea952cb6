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

    def run(*parts):
        script = PRELUDE + "".join(map(textwrap.dedent, parts))
        return run_script(vulkan_device, script, STAND_IN_LOADER=loader, **build())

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

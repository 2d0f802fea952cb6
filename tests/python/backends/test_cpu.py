"""The cpu back end: its loader and its threads."""

import os

import numpy as np
import psutil
import pytest

import kernlet as kl
from helpers import DOUBLE, run_script


@pytest.fixture
def cpu(device):
    if device.backend != "cpu":
        pytest.skip("needs cpu")
    return device


def test_one_core_and_a_temporary_folder_that_cannot_be_written(cpu, tmp_path):
    script = "from psutil import Process as P; P().cpu_affinity(P().cpu_affinity()[:1])" + DOUBLE
    name = run_script(
        cpu, script + "print(kl.Device().name)", TMPDIR="/proc", KERNLET_CACHE_DIR=str(tmp_path)
    )
    assert "(1 thread)" in name


@pytest.mark.without_debug
def test_kernels_of_one_name_keep_their_own_code_and_no_descriptor(cpu):
    source = "kernel void same(device int* out) { *out = VALUE; }"
    cpu.kernel(source, defines={"VALUE": 0})
    process = psutil.Process()
    count = process.num_handles if os.name == "nt" else process.num_fds
    descriptors = count()
    kernels = [cpu.kernel(source, defines={"VALUE": value}) for value in (1, 2)]
    assert count() <= descriptors
    out = cpu.zeros(2, np.int32)
    for index, kernel in enumerate(kernels):
        kernel(out[index:], threads=1)
    assert out.numpy().tolist() == [1, 2]


def test_local_arrays_past_the_limit_are_refused(cpu):
    with pytest.raises(kl.CompileError, match=r"own variables take 4\d{7} bytes"):
        cpu.kernel("""
            kernel void huge(device int* data) {
                int own[10000000];
                for (int i = 0; i < data[0]; ++i) own[i] = data[i];
                data[0] = own[data[1]];
            }""")


@pytest.mark.without_debug
def test_a_barrier_that_some_threads_skip_does_not_hang(cpu):
    kernel = cpu.kernel("""
        using namespace metal;
        kernel void uneven(device uint* out, uint i [[thread_position_in_grid]]) {
            for (uint k = 0; k < i % 5; ++k) threadgroup_barrier(mem_flags::mem_none);
            if (i % 3 == 0) simdgroup_barrier(mem_flags::mem_none);
            out[i] = i;
        }""")
    out = cpu.zeros(300, np.uint32)
    kernel(out, threads=300, group_size=70).wait(timeout=60)
    np.testing.assert_array_equal(out.numpy(), np.arange(300))


def test_no_signal_handler_is_installed(cpu):
    script = """
        import re
        def caught():
            return int(re.search(r"SigCgt:\\s*(\\w+)", open("/proc/self/status").read())[1], 16)
        before = caught()
        kl.kernel(SAXPY)
        print((caught() ^ before) & 0x7fffffff)
    """
    assert run_script(cpu, script) == "0\n"


# How many are left over decides which step fails.
@pytest.mark.parametrize("left", range(100, 105))
def test_running_out_of_mappings_is_named(cpu, left):
    with open("/proc/sys/vm/max_map_count") as file:
        if (limit := int(file.read())) > 1 << 21:
            pytest.skip("too many to use up")
    script = f"""
        import contextlib, mmap
        kernels = [kl.kernel(SAXPY)]
        room = {limit} - len(open("/proc/self/maps").readlines())
        ballast = [mmap.mmap(-1, 4096) for _ in range(room - {left})]
        try:
            while len(kernels) < 200:
                kernels.append(kl.kernel(SAXPY, label=str(len(kernels))))
                # Neighbouring kernels would share one.
                with contextlib.suppress(OSError):
                    ballast.append(mmap.mmap(-1, 4096))
        except kl.OutOfMemoryError as error:
            del ballast
            print(error)
    """
    assert "vm.max_map_count" in run_script(cpu, script)

"""`subgroup_size=` gives that size, or an error with the sizes that there are."""

import pickle

import numpy as np
import pytest

import kernlet as kl
from helpers import needs_simd_groups

SIZES = """
@group(0) @binding(0) var<storage, read_write> out: vec2u;
@compute @workgroup_size(128) fn main(@builtin(subgroup_size) size: u32) {
    out = vec2(size, subgroupAdd(1u));
}"""


@pytest.mark.parametrize("size", [4, 8, 24, 32, 64, 256])
def test_a_kernel_gets_the_size_that_it_asks_for(device, size, monkeypatch):
    least, most = device.limits["min_subgroup_size"], device.limits["max_subgroup_size"]
    if not least <= size <= most or size == 24:
        with pytest.raises(kl.CompileError, match=f"subgroups of {size} threads.*{least}"):
            device.kernel(SIZES, subgroup_size=size)
        return
    monkeypatch.setenv("KERNLET_DEVICE", device.id)
    kernel = pickle.loads(pickle.dumps(device.kernel(SIZES, subgroup_size=size)))
    out = np.zeros(2, np.uint32)
    kernel(out, groups=1)
    assert out.tolist() == [size, size] and kernel._request().subgroup_size == size


def test_msl_has_one_size(device):
    needs_simd_groups(device)
    source = "kernel void size(device uint* out, uint n [[threads_per_simdgroup]]) { *out = n; }"
    out = np.zeros(1, np.uint32)
    device.kernel(source, subgroup_size=32)(out, threads=1)
    assert out[0] == 32
    with pytest.raises(kl.CompileError, match="Its sizes are: 32"):
        device.kernel(source, subgroup_size=64)


@pytest.mark.parametrize("size", [0, -32, 32.0, "32", True, 2**32])
def test_a_size_is_a_count(size):
    with pytest.raises(kl.ArgumentError, match="subgroup_size must be a count"):
        kl.kernel(SIZES, subgroup_size=size)

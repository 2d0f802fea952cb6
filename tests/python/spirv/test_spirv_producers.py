"""One program, in each form that glslangValidator and spirv-opt can give it."""

import subprocess

import numpy as np
import pytest

PROGRAM = """
layout(local_size_x = 32) in;
struct Walk { uint steps; uint peak; vec2 ends; };
layout(binding = 0) readonly buffer Starts { uint starts[]; };
layout(binding = 1) buffer Walks { Walk walks[]; };
const uint WEIGHTS[4] = {1, 10, 100, 1000};
shared uint longest;

bool advance(inout uint n, out uint kind) {
    kind = n % 4;
    if (n == 1) return false;
    switch (kind) {
    case 0: n /= 2;
    case 2: n /= 2; break;
    default: n = 3 * n + 1;
    }
    return true;
}

Walk walk(uint n) {
    Walk result = Walk(0, n, vec2(n, 0));
    uint seen[4] = {0, 0, 0, 0}, kind;
    while (advance(n, kind)) {
        if (++result.steps == 40) return result;
        if (n < result.peak) { seen[kind]++; continue; }
        result.peak = n;
    }
    for (int k = 0; k < 4; ++k) result.ends.y += float(seen[k] * WEIGHTS[k]);
    return result;
}

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (gl_LocalInvocationIndex == 0) longest = 0;
    barrier();
    Walk own = walk(starts[i]);
    atomicMax(longest, own.steps);
    barrier();
    if (i % 8 == 7) return;
    own.steps = longest - own.steps;
    walks[i] = own;
}"""


def walk(start):
    n, steps, peak, weight = start, 0, start, 0
    while n != 1:
        kind = n % 4
        n = n // 4 if kind == 0 else n // 2 if kind == 2 else 3 * n + 1
        if (steps := steps + 1) == 40:
            return steps, peak, (start, 0)
        weight += 10**kind * (n < peak)
        peak = max(peak, n)
    return steps, peak, (start, weight)


@pytest.mark.parametrize(
    ("flags", "optimizer"),
    [
        ("--target-env vulkan1.0 -g", ""),
        ("--target-env vulkan1.3 -gVS", ""),
        ("--target-env vulkan1.0", "-O"),
        ("--target-env vulkan1.3 -g", "-Os"),
        ("--target-env vulkan1.2", "--ssa-rewrite --merge-return --if-conversion --merge-blocks"),
    ],
)
def test_the_result_is_the_same(device, spirv, flags, optimizer):
    code = spirv(PROGRAM, *flags.split())
    if optimizer:
        command = ["spirv-opt", *optimizer.split(), "-", "-o", "-"]
        code = subprocess.run(command, input=code, stdout=subprocess.PIPE, check=True).stdout
    kernel, starts = device.kernel(code), np.arange(1, 65, dtype=np.uint32)
    walks = np.zeros(64, kernel.bindings["walks"].dtype)
    kernel(starts, walks, groups=2)
    expected = np.array([walk(int(start)) for start in starts], walks.dtype)
    steps = expected["steps"].reshape(2, 32)
    expected["steps"] = (steps.max(1, keepdims=True) - steps).ravel()
    expected[7::8] = 0
    np.testing.assert_array_equal(walks, expected)

"""MSL's `half` and `bfloat` vectors, beside the same arithmetic in `float4`."""

from __future__ import annotations

import functools

import numpy as np
from ml_dtypes import bfloat16

import kernlet as kl
from harness import Report, race

# Both read and write the narrow type. The first rounds after each operation, as Metal asks.
SOURCE = """
template <class Stored, class Computed>
kernel void blend(device const Stored* x, device const Stored* y, device Stored* out,
                  uint i [[thread_position_in_grid]]) {
    const Computed a = Computed(x[i]), b = Computed(y[i]);
    out[i] = Stored(a * b + a);
}"""


def waited(kernel: kl.Kernel, *buffers: kl.Buffer) -> None:
    kernel(*buffers, threads=len(buffers[0])).wait()


def run(report: Report, device: kl.Device) -> None:
    for name, dtype in [("half4", np.float16), ("bfloat4", bfloat16)]:
        x, y = np.random.default_rng(0).random((2, 2**22, 4), np.float32).astype(dtype)
        inputs = device.array(x), device.array(y)
        wide = (x.astype(np.float32) * y.astype(np.float32) + x.astype(np.float32)).astype(dtype)
        contenders, results = {}, []
        for label, computed, expected in [("kernlet", name, x * y + x), ("float4", "float4", wide)]:
            out = device.empty(x.shape, dtype)
            kernel = device.kernel(SOURCE, f"blend<{name}, {computed}>")
            contenders[label] = functools.partial(waited, kernel, *inputs, out)
            results.append((out, expected))
        seconds = race(contenders)
        for out, expected in results:
            # A GPU may fuse the two operations.
            got = out.numpy().astype(np.float32)
            np.testing.assert_allclose(got, expected.astype(np.float32), rtol=2**-7, atol=2**-24)
        report.add(f"a * b + a in MSL's {name}", device, seconds, {"float4": 0.7})

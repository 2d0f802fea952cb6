"""The kernels of examples/quantized_matvec.cpp, against the gguf package."""

import numpy as np
import pytest

from helpers import ROOT

gguf = pytest.importorskip("gguf")


@pytest.mark.parametrize(("bits", "batch"), [(4, 2), (8, 2), (4, 4)])
def test_product_matches_ggufs_dequantization(device, bits, batch):
    matvec = device.kernel(
        ROOT / "examples/quantized_matvec.wgsl", defines={"BITS": bits, "BATCH": batch}
    )
    kind = gguf.GGMLQuantizationType[f"Q{bits}_0"]
    rng = np.random.default_rng(bits)
    for rows, columns in [(1, 64), (37, 192), (16, 4160)]:
        blocks = gguf.quants.quantize(rng.standard_normal((rows, columns), np.float32), kind)
        x, y = rng.standard_normal(columns, np.float32), np.full(rows, np.nan, np.float32)
        params = {"rows": rows, "columns": columns}
        matvec(blocks.view(np.uint32).ravel(), x, y, params, groups=-(-rows // 16))
        expected = gguf.quants.dequantize(blocks, kind).astype(np.float64) @ x
        # A typical result is as large as that root.
        np.testing.assert_allclose(y, expected, rtol=0, atol=4e-5 * np.sqrt(columns))

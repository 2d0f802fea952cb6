"""examples/tiles against NumPy."""

import re
import runpy
from types import SimpleNamespace

import numpy as np
import pytest

from helpers import ROOT, needs, run_python
from tile_kernels import product_of, whole_numbers

EXAMPLE = SimpleNamespace(**runpy.run_path(str(ROOT / "examples/tiles/run.py")))


@pytest.mark.parametrize("language", ["comp", "metal"])
@pytest.mark.parametrize(("m", "n", "k"), [(256, 512, 320), (130, 259, 77)])
def test_the_product(device, language, m, n, k):
    needs(device, "tiles")
    a, b = whole_numbers((m, k), np.float16, 1), whole_numbers((k, n), np.float16, 2)
    found = EXAMPLE.product(device.array(a), device.array(b), language).numpy()
    assert np.array_equal(found, product_of(a, b, np.float16))


@pytest.mark.parametrize(("tokens", "width"), [(384, 128), (201, 64), (1, 64)])
def test_attention(device, tokens, width):
    needs(device, "tiles")
    given = np.random.default_rng(0).standard_normal((3, 2, tokens, width)).astype(np.float16)
    q, k, v = given.astype(np.float64)
    powers = np.exp(q @ k.swapaxes(1, 2) / np.sqrt(width))
    found = EXAMPLE.attention(*map(device.array, given)).numpy()
    np.testing.assert_allclose(found, powers @ v / powers.sum(2, keepdims=True), atol=2**-10)


def test_what_it_prints(capsys):
    EXAMPLE.main()
    assert capsys.readouterr().out.split() == ["300.0", "300.0", "50.0"]


def compiled(folder, arch, *constants):
    """The product's PTX, or what the command says instead."""
    out = folder / "product.ptx"
    options = [f"-C{each}" for each in constants]
    command = "compile", EXAMPLE.FOLDER / "product.comp", "-o", out, "--arch", arch, *options
    return run_python(None, "-m", "kernlet", *command).stderr or out.read_text()


@pytest.mark.parametrize(
    ("arch", "used", "unused"),
    [
        ("sm_90", ["wgmma.mma_async", "cp.async"], "mma.sync"),
        ("sm_80", ["mma.sync", "cp.async"], "wgmma"),
        ("sm_120", ["mma.sync", "cp.async"], "wgmma"),
        ("sm_75", ["mma.sync"], "cp.async"),
    ],
)
def test_each_gpu_gets_its_own_instructions(tmp_path, arch, used, unused):
    code = compiled(tmp_path, arch)
    assert all(word in code for word in used) and unused not in code


def test_a_tile_beyond_the_group_memory_is_refused_with_a_size_that_fits(tmp_path):
    refusal = compiled(tmp_path, "sm_90", "DEPTH=512")
    rows, columns = re.search(r"512x256 is too large.*One of (\d+)x(\d+) fits", refusal).groups()
    assert "wgmma" in compiled(tmp_path, "sm_90", f"DEPTH={rows}", f"COLUMNS={columns}")

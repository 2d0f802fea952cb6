"""The gallery's examples against NumPy."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from helpers import ROOT, needs_simd_groups


def example(name):
    return SimpleNamespace(**runpy.run_path(str(ROOT / "examples" / f"{name}.py")))


def test_mandelbrot(device):
    corner, step, limit = -2.25 - 1.125j, 1 / 32, 40
    rounds = example("mandelbrot").escape_times(device, corner, step, (75, 101), limit)
    y, x = np.mgrid[:75, :101]
    c = corner + step * (x + 1j * y)
    z, expected = np.zeros_like(c), np.zeros(c.shape, int)
    for _ in range(limit):
        inside = np.abs(z) <= 2
        z[inside] = z[inside] ** 2 + c[inside]
        expected += inside
    # At the set's edge, rounding may decide when a point escapes.
    assert np.count_nonzero(rounds != expected) <= 3


def test_blur_and_histogram(device):
    module = example("blur_histogram")
    image = np.random.default_rng(0).integers(0, 256, (37, 53, 4), np.uint8)
    texture = device.texture(image)
    grey = image[..., :3].sum(axis=-1, dtype=int) // 3
    assert module.histogram(texture).tolist() == np.bincount(grey.ravel(), minlength=256).tolist()

    weights = np.exp(-0.5 * (np.arange(-6, 7) / 2) ** 2)
    expected = np.pad(image, [(6, 6), (6, 6), (0, 0)], mode="edge")
    for axis in (1, 0):
        expected = np.apply_along_axis(
            np.convolve, axis, expected, weights / weights.sum(), "valid"
        )
    # Each of the two passes rounds to a byte.
    np.testing.assert_allclose(module.blur(texture, 2.0).numpy(), expected, rtol=0, atol=1.2)


def test_nbody(device):
    module = example("nbody")
    bodies, dt = module.two_discs(35), 0.01
    position, velocity = (bodies[field].astype(np.float64) for field in ("position", "velocity"))
    frames = module.simulate(device, bodies, dt, steps=2, frames=3)
    assert len(frames) == 3
    for frame in frames:
        for _ in range(4):
            towards = position - position[:, None]
            pull = bodies["mass"] / ((towards**2).sum(axis=-1) + 0.01) ** 1.5
            velocity += dt * (pull[..., None] * towards).sum(axis=1)
            position += dt * velocity
        np.testing.assert_allclose(frame["position"], position, rtol=0, atol=1e-5)
        np.testing.assert_allclose(frame["velocity"], velocity, rtol=0, atol=1e-4)


def test_fluid(device):
    module = example("fluid")
    # Speeds of several cells a step carry values across the joined edges.
    expected = cells = np.random.default_rng(0).uniform(-3, 3, (21, 45, 4)).astype(np.float32)
    for _ in range(2):
        expected = module.step_in_numpy(expected)
    np.testing.assert_allclose(module.simulate(device, cells, 2), expected, rtol=0, atol=2e-4)


def test_sparse_solver(device):
    module = example("sparse_solver")
    inside = module.flower(30)
    places = np.argwhere(inside)
    apart = np.abs(places - places[:, None]).sum(axis=-1)
    dense = 4.0 * (apart == 0) - (apart == 1)
    b = np.random.default_rng(0).standard_normal(len(places), np.float32)
    first, last = module.solve(device, module.laplacian(inside), b, steps=[1, 99])
    np.testing.assert_allclose(first, b * (b @ b) / (b @ dense @ b), rtol=1e-5)
    np.testing.assert_allclose(last, np.linalg.solve(dense, b), rtol=0, atol=1e-4)
    (solved,) = module.solve(device, module.laplacian(inside), 0 * b, steps=[2])
    assert not solved.any()


def test_tiled_matmul(device):
    module = example("tiled_matmul")
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((37, 50), np.float32), rng.standard_normal((50, 19), np.float32)
    c = module.matmul(device.kernel(module.SOURCE), device.array(a), device.array(b))
    np.testing.assert_allclose(c.numpy(), a.astype(np.float64) @ b, rtol=0, atol=1e-4)


@pytest.mark.parametrize("width", [5, 100])
def test_simd_softmax(device, width):
    needs_simd_groups(device)
    host = 200 + np.random.default_rng(0).standard_normal((7, width), np.float32)
    matrix = device.array(host)
    example("simd_softmax").softmax(matrix)
    powers = np.exp(host.astype(np.float64))
    np.testing.assert_allclose(matrix.numpy(), powers / powers.sum(1, keepdims=True), rtol=1e-5)


@pytest.mark.parametrize(
    "name", ["mandelbrot", "blur_histogram", "nbody", "fluid", "sparse_solver"]
)
def test_the_docs_show_the_picture_that_the_example_draws(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example(name).main()
    drawn, shown = (
        np.asarray(Image.open(folder / f"{name}.png").convert("RGB"), float)
        for folder in (tmp_path, ROOT / "docs/images")
    )
    assert np.abs(drawn - shown).mean() < 0.05 * shown.mean()


def test_the_examples_that_only_print(capsys):
    example("simd_softmax").main()
    assert "0.375" in capsys.readouterr().out
    example("tiled_matmul").main()
    *table, error = capsys.readouterr().out.splitlines()
    assert {line.split()[0] for line in table} == {"name", "tiled", "ops.matmul"}
    assert float(error.split()[-1]) < 1e-3

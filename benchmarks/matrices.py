"""Matrix products: on a GPU beside PyTorch, elsewhere beside NumPy on as many threads.

PyTorch uses tensor cores for float16 and bfloat16, and no TF32 for float32.
"""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from ml_dtypes import bfloat16, finfo
from numpy.typing import NDArray

import kernlet as kl
from harness import Report, Work, kind_of, optional, race

FEATURES = {"float16": "f16", "bfloat16": "i16", "float64": "f64"}


@dataclasses.dataclass
class Case:
    left: tuple[int, ...]
    right: tuple[int, ...]
    dtype: str = "float32"
    targets: dict[str, float] = dataclasses.field(default_factory=dict)
    """By the kind of device."""
    transpose_b: bool = False

    @property
    def is_dot(self) -> bool:
        return len(self.left) == len(self.right) == 1

    def __str__(self) -> str:
        if self.is_dot:
            return f"ops.dot, {self.left[0]:,} {self.dtype}"
        return f"ops.matmul, {self.left} @ {self.right}{'.T' * self.transpose_b} {self.dtype}"


def both(target: float) -> dict[str, float]:
    return {"cuda": target, "vulkan": target}


LARGE = (4096, 4096)
ON_GPU = [
    Case(LARGE, LARGE, "float32", {"cuda": 0.8}),
    Case(LARGE, LARGE, "float32", transpose_b=True),
    Case((1001, 1001), (1001, 1001), "float32", {"cuda": 0.75, "vulkan": 0.7}),
    Case(LARGE, LARGE, "float16", {"cuda": 0.9, "vulkan": 0.38}),
    Case(LARGE, LARGE, "bfloat16", {"cuda": 0.9, "vulkan": 0.38}),
    Case(LARGE, LARGE, "float16", transpose_b=True),
    Case((4095, 4095), (4095, 4095), "float16"),
    Case((1024, 1024), (1024, 1024), "float16"),
    Case((2048, 2048), (2048, 2048), "float64", {"cuda": 0.7}),
    Case((32, 4096), LARGE, "float16", both(0.7)),
    Case((8192,), (8192, 8192), "float16", both(0.9)),
    Case((8192,), (8192, 8192), "float32", both(0.9)),
    Case((8192, 8192), (8192,), "float16"),
    Case((2**24,), (2**24,), "float32", both(0.9)),
]
ON_CPU = [
    Case((1024, 1024), (1024, 1024), "float32", {"cpu": 0.6}),
    Case((1001, 1001), (1001, 1001), "float32", transpose_b=True),
    Case((1024, 1024), (1024, 1024), "float64"),
    Case((1, 768), (768, 3072), "float32", {"cpu": 0.8}),
    Case((3072, 768), (768,), "float32", {"cpu": 0.8}),
    Case((2**24,), (2**24,), "float32", {"cpu": 0.8}),
]


def check(case: Case, a: NDArray[Any], b: NDArray[Any], result: NDArray[Any]) -> None:
    """Compares a sample of rows with float64, allowing for the result's and the sums' rounding."""
    rows = slice(None, None, 31 if a.ndim == 2 else 1)
    expected = a[rows].astype(np.float64) @ (b.T if case.transpose_b else b).astype(np.float64)
    found = result[rows] if a.ndim == 2 else result
    sums = finfo(np.float64 if case.dtype == "float64" else np.float32).eps * 4 * a.shape[-1]
    assert np.allclose(
        found.astype(np.float64), expected, rtol=float(finfo(a.dtype).eps), atol=min(sums, 0.05)
    ), case


def measure(report: Report, device: kl.Device, case: Case) -> None:
    rng = np.random.default_rng(0)
    dtype = bfloat16 if case.dtype == "bfloat16" else np.dtype(case.dtype)
    a, b = (rng.standard_normal(s, np.float32).astype(dtype) for s in (case.left, case.right))
    x, y = device.array(a), device.array(b)

    def ours() -> kl.Buffer:
        if case.is_dot:
            return kl.ops.dot(x, y)
        return kl.ops.matmul(x, y, transpose_b=case.transpose_b)

    result = ours().numpy()
    check(case, a, b, result)

    torch = optional("torch") if device.kind == "gpu" else None
    left: Any = a
    right: Any = b
    if torch:
        wide = (torch.from_numpy(data.astype(np.float32)).cuda() for data in (a, b))
        left, right = (data.to(getattr(torch, case.dtype)) for data in wide)
    right = right.T if case.transpose_b else right
    operations = 2 * result.size * a.shape[-1]
    # Enough calls that the wait at their end counts for little.
    repeats = int(np.clip((2e12 if torch else 2e8) // operations, 10 if torch else 1, 200))

    def repeated(work: Work, wait: Work) -> Work:
        def run_all() -> None:
            for _ in range(repeats):
                work()
            wait()

        return run_all

    peer = "PyTorch" if torch else "NumPy"
    seconds = race(
        {
            "kernlet": repeated(ours, device.wait),
            peer: repeated(lambda: left @ right, torch.cuda.synchronize if torch else lambda: None),
        },
        rest=0 if torch else 0.15,
    )
    target = case.targets.get(kind_of(device))
    moved = a.nbytes + b.nbytes
    unit, amount = ("GB/s", moved) if operations < 50 * moved else ("GFLOP/s", operations)
    report.add(
        str(case),
        device,
        seconds,
        {peer: target} if target else {},
        unit=unit,
        amount=amount * repeats / 1e9,
    )


def run(report: Report, device: kl.Device) -> None:
    for case in ON_GPU if device.kind == "gpu" and optional("torch") else ON_CPU:
        if case.dtype not in FEATURES or FEATURES[case.dtype] in device.features:
            measure(report, device, case)

"""kl.ops and the quantized example: on a GPU beside PyTorch and CuPy, elsewhere beside NumPy."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import kernlet as kl
from harness import Report, Work, optional, race

MATVEC = Path(__file__).resolve().parents[1] / "examples/quantized_matvec.wgsl"


class Bench:
    """Races operations on one device. The targets hold for `cuda`."""

    def __init__(self, report: Report, device: kl.Device) -> None:
        self.report, self.device = report, device
        self.on_gpu = device.kind == "gpu"
        self.repeats = 10 if self.on_gpu else 1
        self.rng = np.random.default_rng(0)

    def peer(self, name: str) -> tuple[str, Any, Work]:
        """The peer that stands for `name` here: its name, its module, and how to wait for it."""
        module = optional({"PyTorch": "torch", "CuPy": "cupy"}[name]) if self.on_gpu else None
        if module is None:
            return "NumPy", np, lambda: None
        return (
            name,
            module,
            (module.cuda if name == "PyTorch" else module.cuda.Device()).synchronize,
        )

    def repeated(self, work: Work, wait: Work) -> Work:
        def run_all() -> None:
            for _ in range(self.repeats):
                work()
            wait()

        return run_all

    def compare(
        self,
        label: str,
        operation: str,
        inputs: list[NDArray[Any]],
        is_right: Callable[[NDArray[Any]], object],
        *,
        peer: str,
        target: float | None = None,
        unit: str,
        amount: float,
    ) -> None:
        peer, module, wait = self.peer(peer)
        ours = [self.device.array(data) for data in inputs]
        theirs = [to_peer(peer, module, data) for data in inputs]
        axis = [0] if operation == "cumsum" else []
        function = getattr(kl.ops, operation)
        assert is_right(function(*ours).numpy()), label
        assert is_right(from_peer(peer, getattr(module, operation)(*theirs, *axis))), peer
        seconds = race(
            {
                "kernlet": self.repeated(lambda: function(*ours), self.device.wait),
                peer: self.repeated(lambda: getattr(module, operation)(*theirs, *axis), wait),
            },
            rounds=7 if self.on_gpu else 3,
        )
        targets = {peer: target} if target and self.device.backend == "cuda" else {}
        self.report.add(
            label, self.device, seconds, targets, unit=unit, amount=amount * self.repeats
        )


def to_peer(name: str, module: Any, data: NDArray[Any]) -> Any:
    return module.from_numpy(data).cuda() if name == "PyTorch" else module.asarray(data)


def from_peer(name: str, result: Any) -> NDArray[Any]:
    if name == "PyTorch":
        return np.asarray(result.cpu())
    return np.asarray(result.get() if name == "CuPy" else result)


def sums(bench: Bench) -> None:
    power = 28 if bench.on_gpu else 24
    x = bench.rng.random(2**power, np.float32)
    if not bench.on_gpu:
        # NumPy's cumsum adds in a row, and is right only while the sums are whole and small.
        x = x.round()
    total = x.sum(dtype=np.float64)
    # Every 997th sum, which falls at every place in a tile.
    marks = x[: len(x) // 997 * 997].reshape(-1, 997).sum(1, np.float64).cumsum()
    for operation, passes, target, is_right in [
        ("sum", 1, 0.95, lambda y: np.isclose(y, total, rtol=1e-6)),
        ("max", 1, None, lambda y: y == x.max()),
        ("cumsum", 2, 1.0, lambda y: np.allclose(y[996::997], marks, rtol=5e-6)),
    ]:
        bench.compare(
            f"ops.{operation}, 2^{power} float32",
            operation,
            [x],
            is_right,
            peer="PyTorch",
            target=target,
            unit="GB/s",
            amount=passes * x.nbytes / 1e9,
        )


def sorts(bench: Bench) -> None:
    power = 26 if bench.on_gpu else 20
    x = bench.rng.integers(0, 2**32, 2**power, np.uint32)
    expected = np.sort(x)
    for operation, target, is_right in [
        ("sort", 0.7, lambda y: np.array_equal(y, expected)),
        ("argsort", None, lambda y: np.array_equal(x[y], expected)),
    ]:
        bench.compare(
            f"ops.{operation}, 2^{power} uint32",
            operation,
            [x],
            is_right,
            peer="CuPy",
            target=target,
            unit="M keys/s",
            amount=len(x) / 1e6,
        )


def quantized(bench: Bench, bits: int, rows: int) -> None:
    device, rng = bench.device, bench.rng
    columns = 8192
    shape = (rows, columns // 32, 2 + 4 * bits)
    blocks = rng.integers(0, 2**32, np.prod(shape) // 4, np.uint32).view(np.uint8).reshape(shape)
    blocks[..., 1] &= 0xA7  # Makes each scale a small, finite float16.
    x = rng.standard_normal(columns, np.float32)

    batch = 4 if device.backend == "vulkan" else 2
    matvec = device.kernel(MATVEC, defines={"BITS": bits, "BATCH": batch})
    y = device.empty(rows)
    arguments = (device.array(blocks), device.array(x), y, {"rows": rows, "columns": columns})
    peer, module, wait = bench.peer("PyTorch")
    source = to_peer(peer, module, blocks.ravel().view(np.int32))
    target = module.zeros_like(source)
    copy = f"{peer} copy"
    seconds = race(
        {
            "kernlet": bench.repeated(lambda: matvec(*arguments, groups=rows // 16), device.wait),
            copy: bench.repeated(lambda: target.__setitem__(..., source), wait),
        }
    )
    assert (target == source).all()
    seconds[copy] /= 2  # A copy moves each byte twice.

    scales, quants = blocks[::257, :, :2].copy().view(np.float16), blocks[::257, :, 2:]
    whole = np.dstack([quants & 15, quants >> 4]) - 8.0 if bits == 4 else quants.view(np.int8)
    weights = (scales.astype(np.float64) * whole).reshape(-1, columns)
    assert np.allclose(y.numpy()[::257], weights @ x, rtol=0, atol=1e-2)
    bench.report.add(
        f"Q{bits}_0 matrix-vector product, {blocks.nbytes >> 20} MiB",
        device,
        seconds,
        {copy: 0.7} if bench.on_gpu else {},
        unit="GB/s",
        amount=blocks.nbytes * bench.repeats / 1e9,
    )


def run(report: Report, device: kl.Device) -> None:
    bench = Bench(report, device)
    sums(bench)
    sorts(bench)
    for bits, power in [(4, 17), (4, 18), (8, 16)] if bench.on_gpu else [(4, 12), (8, 11)]:
        quantized(bench, bits, rows=2**power)

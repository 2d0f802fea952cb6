"""The kernels of examples/tiles: on a GPU beside Triton and PyTorch, on `cpu` beside NumPy.

Each contender's figure is that of its best configuration.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import kernlet as kl
from harness import Report, Work, optional, race

FOLDER = Path(__file__).parents[1] / "examples/tiles"
# A tile's rows and columns, and the group's threads.
PRODUCT_TILES = [(128, 256, 256), (128, 128, 128)]
ATTENTION_TILES = [(64, 96, 128), (64, 64, 128), (128, 128, 256)]
HEADS, WIDTH = 32, 128
TRITON = {"Triton": False, "Triton with descriptors": True}

Contenders = dict[str, Iterable[Work]]


class Contest:
    """All contenders write `result`, of which `expected` has the last rows."""

    def __init__(self, device: kl.Device, shape: tuple[int, ...], expected: NDArray[Any]) -> None:
        self.device, self.expected = device, expected
        self.result = device.empty(shape, np.float16)
        self.torch: Any = optional("torch") if device.kind == "gpu" else None
        self.triton: Any = self.torch and optional("triton_peers")
        self.repeats = 20 if device.kind == "gpu" else 1
        self.theirs = self.torch and self.torch.empty(shape, dtype=self.torch.half, device="cuda")

    def on_peer(self, *arrays: NDArray[Any]) -> list[Any]:
        return [self.torch.from_numpy(each).cuda() for each in arrays]

    def checked(self, name: str, work: Work) -> Work:
        """As a burst of launches."""
        is_ours = name == "kernlet"
        if is_ours or self.torch:
            self.result.fill(0) if is_ours else self.theirs.zero_()
            given: Any = work()
            held = given if name == "PyTorch" else self.theirs
            found = self.result.numpy() if is_ours else held.cpu().numpy()
            rows = found.reshape(-1, found.shape[-1])[-len(self.expected) :]
            np.testing.assert_allclose(rows, self.expected, atol=np.ptp(self.expected) / 1024)

        def burst() -> None:
            for _ in range(self.repeats):
                work()
            self.torch.cuda.synchronize() if self.torch and not is_ours else self.device.wait()

        return burst

    def run(
        self, report: Report, work: str, steps: int, ways: Mapping[str, Iterable[Work]]
    ) -> None:
        entries = {
            f"{name}/{number}": self.checked(name, each)
            for name, configurations in ways.items()
            for number, each in enumerate(configurations)
        }
        # Without a rest, a GPU's power limit slows whoever comes after the fastest.
        times = race(entries, rest=0.03 if self.torch else 0.15)
        best = {
            name: min(t for key, t in times.items() if key.startswith(f"{name}/")) for name in ways
        }
        targets = dict.fromkeys(TRITON, 0.95) if self.device.backend == "cuda" else {}
        amount = 2 * steps * self.repeats / 1e9
        report.add(work, self.device, best, targets, unit="GFLOP/s", amount=amount)


def products(report: Report, device: kl.Device, size: int) -> None:
    a, b = np.random.default_rng(0).standard_normal((2, size, size), np.float32).astype(np.float16)
    wide = a.astype(np.float32), b.astype(np.float32)
    contest = Contest(device, a.shape, wide[0][-256:] @ wide[1])
    peers: Contenders = {"NumPy in float32": [lambda: wide[0] @ wide[1]]}
    if contest.torch:
        x, y = contest.on_peer(a, b)
        peers = {"PyTorch": [lambda: x @ y]}
        for name, bulk in TRITON.items() if contest.triton else ():
            peers[name] = list(contest.triton.products(x, y, contest.theirs, bulk))
    arguments = device.array(a), device.array(b), contest.result

    def configured(language: str, rows: int, columns: int, threads: int) -> Work:
        sizes = {"ROWS": rows, "COLUMNS": columns}
        call: dict[str, Any] = {"m": size, "n": size, "k": size}
        if language == "MSL":
            defines = sizes | {"SIMDGROUPS": threads // 32}
            kernel = device.kernel(FOLDER / "product.metal", defines=defines)
            call["group_size"] = threads
        else:
            kernel = device.kernel(FOLDER / "product.comp", constants={**sizes, 3: threads})
        return partial(kernel, *arguments, **call, groups=(size // rows, size // columns))

    for language in ("GLSL", "MSL"):
        ours = [configured(language, *tile) for tile in PRODUCT_TILES]
        work = f"a product on tiles in {language}, {size}² float16"
        contest.run(report, work, size**3, {"kernlet": ours, **peers})


def attend(q: NDArray[Any], k: NDArray[Any], v: NDArray[Any]) -> NDArray[Any]:
    scores = q @ k.swapaxes(-1, -2) * WIDTH**-0.5
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    mixed: NDArray[Any] = powers @ v / powers.sum(-1, keepdims=True)
    return mixed


def attention(report: Report, device: kl.Device, heads: int, tokens: int) -> None:
    shape = heads, tokens, WIDTH
    narrow = np.random.default_rng(0).standard_normal((3, *shape), np.float32).astype(np.float16)
    wide = narrow.astype(np.float32)
    contest = Contest(device, shape, attend(*wide[:, -1]))
    peers: Contenders = {"NumPy in float32": [partial(attend, *wide)]}
    if contest.torch:
        held = contest.on_peer(*narrow)
        fused = contest.torch.nn.functional.scaled_dot_product_attention
        peers = {"PyTorch": [partial(fused, *(each[None] for each in held))]}
        for name, bulk in TRITON.items() if contest.triton else ():
            peers[name] = contest.triton.attentions(*held, contest.theirs, bulk)
    arguments = *map(device.array, narrow), contest.result
    ours = [
        partial(
            device.kernel(FOLDER / "attention.comp", constants={0: rows, 1: keys, 3: threads}),
            *arguments,
            tokens=tokens,
            groups=(tokens // rows, heads),
        )
        for rows, keys, threads in ATTENTION_TILES
    ]
    work = f"attention on tiles, {heads} heads of {tokens} by {WIDTH}"
    contest.run(report, work, 2 * heads * tokens**2 * WIDTH, {"kernlet": ours, **peers})


def run(report: Report, device: kl.Device) -> None:
    if "tiles" in device.features:
        is_gpu = device.kind == "gpu"
        products(report, device, 4096 if is_gpu else 1024)
        attention(report, device, *((HEADS, 4096) if is_gpu else (4, 1024)))

"""A Llama model on one device. A token is five launches a layer, replayed as one graph."""

import functools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import kernlet as kl
from checkpoint import Checkpoint, Kind, Tensor
from refusals import ModelError, require
from weights import Matrix, converted, shape_of

# A prompt runs in batches of at most BATCH tokens. Under FEW, unpacking the weights does not pay.
BATCH, FEW = 512, 32
# The tokens that attend together on tiles. On a GPU, a batch is filled up to a multiple of them.
ROWS = 64
# A product is sliced until it has about this many threads, which fill a large GPU.
THREADS = 1 << 18


class Model:
    def __init__(
        self, device: kl.Device, checkpoint: Checkpoint, context: int, kind: Kind | None = None
    ) -> None:
        """With room for `context` tokens. `kind` is the weights' format, by default the file's."""
        self.device, self.checkpoint, self.context = device, checkpoint, context
        self.wide = device.kind != "cpu"
        # The threads of a large group. On a CPU, one vector of them avoids waiting at barriers.
        self.group = min(device.limits["max_group_threads"], 1024) if self.wide else 32
        head, heads, key_heads = len(checkpoint.frequencies), checkpoint.heads, checkpoint.key_heads
        self.sizes = {"HEAD": head, "QUERIES": heads * head, "KEYS": key_heads * head}
        self.kernel = functools.cache(self.compile)
        self.batch = functools.lru_cache(2)(self.record_batch)
        self.load(kind)

        angles = np.arange(context)[:, None] * checkpoint.frequencies
        self.turns = device.array(np.dstack([np.cos(angles), np.sin(angles)]), np.float32)
        self.position, self.seed = device.zeros(1, np.uint32), device.zeros(1, np.uint32)
        self.tokens, self.temperature = device.zeros(context + 1, np.uint32), device.zeros(1)
        self.stream, self.gained, self.queries, self.mixed, self.hidden = (
            device.zeros((min(context, BATCH), size))
            for size in [self.width] * 2 + [2 * heads * head] * 2 + [self.inner]
        )
        self.logits = device.zeros(2 * self.output.pairs)
        cached = (-(-context // head) * head, key_heads * head)
        self.caches = [
            {name: device.zeros(cached, np.uint32) for name in ("keys", "values")}
            for _ in range(checkpoint.layers)
        ]
        self.scratch = functools.cache(lambda role, shape, dtype: device.empty(shape, dtype))

        with device.record() as self.remember:
            self.run_layers(1)
        with device.record() as self.step:
            self.run_layers(1, predict=True)
            choose = self.kernel("choose.wgsl", "choose", WORDS=self.vocabulary, THREADS=self.group)
            choose(self.logits, self.position, self.tokens, self.temperature, self.seed, groups=1)

    def load(self, kind: Kind | None) -> None:
        device, tensors, layers = self.device, self.checkpoint.tensors, self.checkpoint.layers
        unread = set(tensors)

        def tensor(name: str, *shape: int) -> Tensor:
            if f"{name}.weight" not in tensors:
                raise ModelError(f"The model lacks the tensor {name}.")
            unread.discard(f"{name}.weight")
            found = tensors[f"{name}.weight"]()
            if shape and shape_of(found) != shape:
                raise ModelError(f"{name} is {shape_of(found)}, but the settings imply {shape}.")
            return found

        def layer(prefix: str) -> list[Matrix]:
            rows = {"q": queries, "k": keys, "v": keys}
            attention = [tensor(f"{prefix}attn_{name}", rows[name], width) for name in rows]
            gates = [tensor(f"{prefix}ffn_{name}", inner, width) for name in ("gate", "up")]
            return [
                Matrix(device, attention, kind),
                Matrix(device, [tensor(f"{prefix}attn_output", width, queries)], kind),
                Matrix(device, gates, kind, alternate=True),
                Matrix(device, [tensor(f"{prefix}ffn_down", width, inner)], kind),
            ]

        queries, keys = 2 * self.sizes["QUERIES"], 2 * self.sizes["KEYS"]
        embedding = tensor("token_embd")
        self.vocabulary, self.width = _, width = shape_of(embedding)
        self.inner = inner = shape_of(tensor("blk.0.ffn_up"))[0]
        require(width % 32 == inner % 32 == queries % 32 == 0, "A width that 32 does not divide")
        require(self.sizes["HEAD"] % 4 == 0, "A head size that 8 does not divide")
        require(queries % keys == 0, "Sharing keys unevenly among the heads")
        with ThreadPoolExecutor() as pool:
            loading = pool.map(layer, [f"blk.{index}." for index in range(layers)])
            self.embedding = self.output = Matrix(device, [embedding], kind)
            if "output.weight" in tensors or not self.checkpoint.tied:
                self.output = Matrix(device, [tensor("output", self.vocabulary, width)], kind)
            self.layers = list(loading)
        norms = [f"blk.{index}.{part}_norm" for index in range(layers) for part in ("attn", "ffn")]
        gains = [converted(tensor(name, width), Kind.F32) for name in [*norms, "output_norm"]]
        self.gains = [device.array(gain) for gain in gains]
        # Leaving out a bias or an extra norm would give wrong answers in silence.
        require(not unread, f"The tensor {min(unread, default='')}")

    def compile(self, file: str, entry: str, **defines: Any) -> kl.Kernel:
        path, label = Path(__file__).with_name(file), defines.get("FINISH", "")
        return self.device.kernel(
            path, entry, defines=self.sizes | defines, label=f"{entry} {label}".strip()
        )

    def product(self, matrix: Matrix, finish: str, count: int, **buffers: kl.Buffer) -> None:
        """Multiplies the first `count` rows of x, and hands the results to `finish`."""
        blocks, normed = matrix.columns // 32, "measured" in buffers
        most = min(max(THREADS // matrix.pairs, 8), self.group // matrix.lanes)
        slices = max(n for n in range(1, most + 1) if blocks % n == 0)
        real = np.float16 if self.wide else np.float32
        defines = {
            "BITS": matrix.bits, "COLUMNS": matrix.columns, "PAIRS": matrix.pairs,
            "WIDE": matrix.wide, "LANES": matrix.lanes, "SLICES": slices, "NORMED": normed,
            "EPSILON": self.checkpoint.epsilon, "REAL": "f16" if self.wide else "f32",
            "FINISH": finish,
        }  # fmt: skip
        buffers |= matrix.buffers | {"position": self.position, "turns": self.turns}
        buffers.setdefault("measured", buffers.get("x"))

        def launch(entry: str, **more: Any) -> None:
            kernel = self.kernel("product.wgsl", entry, **defines)
            kernel(**{name: b for name, b in buffers.items() if kernel.bindings[name].used}, **more)

        if "tokens" in buffers:
            launch("embed", threads=(matrix.columns // 4, count))
        elif count == 1:
            launch("multiply", groups=matrix.tiles)
        else:
            rows = len(self.stream)
            x = self.scratch("x", (rows, matrix.columns), real)[:count]
            weights = self.scratch("weights", (matrix.columns, 2 * matrix.pairs), real)
            results = self.scratch("results", (rows, 2 * matrix.pairs), real)[:count]
            sizes = self.scratch("sizes", rows, np.float32)
            launch("shrink", plain=x, sizes=sizes, groups=count)
            launch("unpack", plain=weights, threads=(matrix.pairs, blocks))
            kl.ops.matmul(x, weights, out=results)
            launch("finish", plain=results, sizes=sizes, threads=(matrix.pairs, count))

    def attend(self, count: int, cache: dict[str, kl.Buffer]) -> None:
        heads, head = self.checkpoint.heads, self.sizes["HEAD"]
        if count > 1 and "tiles" in self.device.features:
            shape = self.context, self.sizes["KEYS"]
            plain = [self.scratch(name, (shape[0], 2 * shape[1]), np.float16) for name in cache]
            gather = self.kernel("gather.wgsl", "gather")
            gather(self.position, count, *cache.values(), *plain, threads=shape[::-1])
            attend = self.kernel("attention_tiles.comp", "main", ROWS=ROWS)
            grid = (heads, -(-count // ROWS))
            attend(self.position, self.queries, *plain, self.mixed, count=count, groups=grid)
        else:
            slices = max(self.group // 2 // head, 1) if count == 1 else 1
            attend = self.kernel("attention.wgsl", "attend", SLICES=slices)
            attend(self.position, self.queries, **cache, out=self.mixed, groups=(heads, count))

    def run_layers(self, count: int, predict: bool = False) -> None:
        """Caches `count` tokens from `position` on. To `predict` is to work out the logits too."""
        gains = iter(self.gains)
        normed = {"x": self.gained, "measured": self.stream}
        added = {"stream": self.stream, "out": self.gained}
        self.product(self.embedding, "add", count, tokens=self.tokens, gains=next(gains), **added)
        for (qkv, mix, up, down), cache in zip(self.layers, self.caches, strict=True):
            self.product(qkv, "rotate", count, out=self.queries, **normed, **cache)
            if cache is self.caches[-1] and not predict:
                return
            self.attend(count, cache)
            self.product(mix, "add", count, x=self.mixed, gains=next(gains), **added)
            self.product(up, "activate", count, hidden=self.hidden, **normed)
            self.product(down, "add", count, x=self.hidden, gains=next(gains), **added)
        self.product(self.output, "store", count, out=self.logits, **normed)

    def record_batch(self, count: int) -> kl.Graph:
        with self.device.record() as graph:
            self.run_layers(count)
        return graph

    def generate(
        self, prompt: Sequence[int], limit: int, temperature: float = 0, seed: int = 0
    ) -> Iterator[int]:
        """Up to `limit` tokens that follow the prompt, or as many as the context has room for."""
        if not 0 < len(prompt) < self.context:
            raise ModelError(
                f"The prompt has {len(prompt)} tokens, but it needs at least one, and room for an "
                f"answer in the context of {self.context}."
            )
        if not 0 <= min(prompt) <= max(prompt) < self.vocabulary:
            raise ModelError(f"The prompt has a token that is not among the {self.vocabulary}.")
        self.tokens[: len(prompt)].write(prompt)
        self.temperature.write([temperature])
        self.seed.write([seed])
        done = 0
        while left := len(prompt) - 1 - done:
            count = min(left, BATCH) if left >= FEW else 1
            self.position.write([done])
            if count == 1:
                self.remember()
            elif self.wide:
                # What the filling leaves in the caches is overwritten before it counts.
                self.batch(min(-(-count // ROWS) * ROWS, BATCH, self.context - done))()
            else:
                self.run_layers(count)
            done += count
        self.position.write([done])

        def queue(at: int) -> kl.Future:
            self.step()
            return self.tokens[at : at + 1].read()

        # The device chooses each token, so the next replay can be queued before this one is read.
        steps = map(queue, range(len(prompt), min(len(prompt) + limit, self.context)))
        ahead = next(steps, None)
        while ahead is not None:
            current, ahead = ahead, next(steps, None)
            if (token := int(current.wait()[0])) >= self.vocabulary:
                raise ModelError("The logits are not finite. The model's weights may be damaged.")
            yield token

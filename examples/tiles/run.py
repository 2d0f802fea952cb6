"""Runs the product and the attention of this folder, on a device that has tiles."""

from pathlib import Path

import numpy as np

import kernlet as kl

FOLDER = Path(__file__).parent


def product(a: kl.Buffer, b: kl.Buffer, language: str = "comp") -> kl.Buffer:
    """a @ b in float16. `language` is the file's ending: "comp" or "metal"."""
    (m, k), n = a.shape, b.shape[1]
    c = a.device.empty((m, n), np.float16)
    kernel = a.device.kernel(FOLDER / f"product.{language}")
    group = {"group_size": 256} if language == "metal" else {}
    kernel(a, b, c, m=m, n=n, k=k, groups=(-(-m // 128), -(-n // 256)), **group)
    return c


def attention(q: kl.Buffer, k: kl.Buffer, v: kl.Buffer) -> kl.Buffer:
    """Each is heads x tokens x width, in float16. 16 must divide the width."""
    heads, tokens, width = q.shape
    mixed = q.device.empty(q.shape, np.float16)
    kernel = q.device.kernel(FOLDER / "attention.comp", constants={"WIDTH": width})
    kernel(q, k, v, mixed, tokens=tokens, groups=(-(-tokens // 64), heads))
    return mixed


def main() -> None:
    devices = map(kl.Device, kl.devices())
    device = next(each for each in devices if "tiles" in each.features)
    ones = device.array(np.ones((300, 300)), np.float16)
    print(product(ones, ones).numpy()[-1, -1], product(ones, ones, "metal").numpy()[-1, -1])

    # Where all keys are alike, each token gets the mean of the values.
    values = device.array(np.ones((1, 101, 64)) * np.arange(101)[:, None], np.float16)
    print(attention(values, device.zeros(values.shape, np.float16), values).numpy()[0, 0, 0])


if __name__ == "__main__":
    main()

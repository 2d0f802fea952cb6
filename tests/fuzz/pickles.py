"""A damaged pickle of a buffer or a kernel loads, or raises one of kernlet's errors.

Python's own unpickler is no safe place for random bytes, so this damages the plain data in them.
"""

import contextlib
import sys
import warnings

import atheris
import numpy as np

with atheris.instrument_imports(include=["kernlet"]):
    import kernlet as kl
    import kernlet._pickle

RECORD = np.dtype([("a", "f4", (2, 3)), ("b", [("c", "u1"), ("d", "i8")]), ("e", "V3")], align=True)
# The constant is missing, which ends each load short of the device's slow compiler.
SOURCE = "override n: u32; @compute @workgroup_size(n) fn main() {}"
WORDS = ["float32", "bfloat16", "V0", "O", "U1", "M8", ">i4", "f4,f4", "(2,)f4", "wgsl", "a"]
NUMBERS = [0, 1, -1, 8, 2**31, 2**63, 2**64, 0.5, float("nan"), True, None]


def any_value(data, depth=2):
    makers = [
        lambda: data.PickValueInList(NUMBERS),
        lambda: data.PickValueInList(WORDS),
        lambda: data.ConsumeIntInRange(0, 64),
        lambda: data.ConsumeUnicode(8),
        lambda: data.ConsumeBytes(8),
        lambda: np.zeros((4, 4), np.uint8)[:, :: data.ConsumeIntInRange(1, 2)],
        lambda: [any_value(data, depth - 1) for _ in range(data.ConsumeIntInRange(0, 9))],
        lambda: {data.ConsumeUnicode(2): any_value(data, depth - 1)},
    ]
    return data.PickValueInList(makers if depth else makers[:-2])()


def damaged(value, data):
    """A copy with one part replaced or removed."""
    if not isinstance(value, dict | list) or not value or data.ConsumeIntInRange(0, 7) == 7:
        return any_value(data)
    copy = value.copy()
    key = data.PickValueInList(list(copy) if isinstance(copy, dict) else list(range(len(copy))))
    if data.ConsumeIntInRange(0, 15) == 15:
        del copy[key]
    else:
        copy[key] = damaged(copy[key], data)
    return copy


def main():
    warnings.simplefilter("ignore")  # NumPy's, about old spellings of dtypes.
    objects = [kl.zeros((2, 1), RECORD), kl.zeros(4), kl.zeros(0)]
    objects.append(kl.kernel(SOURCE, constants={"n": 1}))
    pickles = [kept.__reduce_ex__(4) for kept in objects]
    pickles[-1][1][1]["constants"] = {}

    def fuzz(raw):
        data = atheris.FuzzedDataProvider(raw)
        load, (version, state) = data.PickValueInList(pickles)
        for _ in range(data.ConsumeIntInRange(1, 3)):
            state = damaged(state, data)
        with contextlib.suppress(kl.Error):
            loaded = load(version, state)
            if load is kernlet._pickle.load_buffer:
                assert loaded.nbytes == memoryview(state["data"]).nbytes

    atheris.Setup(sys.argv, fuzz)
    atheris.Fuzz()


if __name__ == "__main__":
    main()

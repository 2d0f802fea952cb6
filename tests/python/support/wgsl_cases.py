"""Evaluates many WGSL expressions in one kernel, and compares each with NumPy."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

THREADS = 64
DTYPES = {
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "u16": np.uint16,
    "u32": np.uint32,
    "u64": np.uint64,
    "bool": np.bool_,
}
NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}


@dataclass
class Case:
    """`expression` is in terms of a, b, c and d. Every array has one row for each thread.

    A row is a scalar, a vector, or a matrix as (columns, rows). `expected` may be more precise
    than `result`, the WGSL scalar type, and `tolerance` is absolute.
    """

    expression: str
    arguments: tuple
    result: str
    expected: np.ndarray
    tolerance: np.ndarray | float = 0.0


def wgsl_type(scalar, shape):
    if len(shape) == 2:
        return f"mat{shape[0]}x{shape[1]}<{scalar}>"
    return f"vec{shape[0]}<{scalar}>" if shape else scalar


def ulp(values, scalar):
    """The spacing of `scalar` at `values`, or more where subnormals may be flushed to zero."""
    info = np.finfo(DTYPES[scalar])
    size = np.abs(values)
    return np.where(size < info.tiny, float(info.tiny), size * float(info.eps))


def sample(rng, scalar, shape, low, high, edges=()):
    """Uniform values, after the edge values that lie in the range."""
    values = rng.uniform(low, high, (THREADS, *shape))
    edges = [edge for edge in edges if low <= edge <= high]
    values.flat[: len(edges)] = edges
    return values.astype(DTYPES[scalar])


def integers(rng, scalar, shape, turn=0):
    """Edge values, such that arguments with turns 0 and 1 meet in every pair, then random bits."""
    info = np.iinfo(DTYPES[scalar])
    edges = [0, 1, 2, info.max, info.min or info.max // 2 + 1, -1 if info.min else info.max - 1, 7]
    values = rng.integers(info.min, info.max, (THREADS, *shape), DTYPES[scalar], endpoint=True)
    pairs = np.indices((len(edges), len(edges)))[turn % 2].ravel()
    values.flat[: pairs.size] = np.array(edges, DTYPES[scalar])[pairs]
    return values


def stored(scalar):
    return "u32" if scalar == "bool" else scalar


class _Columns:
    """Lays out one buffer for each scalar type, with a row for each thread."""

    def __init__(self, prefix):
        self.prefix, self.columns, self.known = prefix, defaultdict(list), {}

    def add(self, scalar, column):
        columns = self.columns[stored(scalar)]
        columns.append(column)
        return f"{self.prefix}_{stored(scalar)}_row[{len(columns) - 1}]"

    def share(self, scalar, column):
        key = scalar, column.tobytes()
        if key not in self.known:
            self.known[key] = self.add(scalar, column)
        return self.known[key]

    def arrays(self):
        return {
            f"{self.prefix}_{s}": np.array(c, DTYPES[s]).T.copy() for s, c in self.columns.items()
        }


def _statements(case, inputs, outputs):
    """The WGSL for one case, and where its result's columns start."""
    lines = []
    for name, values in zip("abcd", case.arguments, strict=False):
        scalar = NAMES[values.dtype]
        parts = [inputs.share(scalar, column) for column in values.reshape(THREADS, -1).T]
        parts = [f"{part} != 0u" if scalar == "bool" else part for part in parts]
        lines.append(f"let {name} = {wgsl_type(scalar, values.shape[1:])}({', '.join(parts)});")
    shape = case.expected.shape[1:]
    lines.append(f"let r: {wgsl_type(case.result, shape)} = {case.expression};")
    start = len(outputs.columns[stored(case.result)])
    for index in np.ndindex(shape):
        part = "r" + "".join(f"[{at}]" for at in index)
        target = outputs.add(case.result, np.zeros(THREADS))
        lines.append(f"{target} = {stored(case.result)}({part});")
    return "{ " + " ".join(lines) + " }", start


def check(device, cases, enable=""):
    inputs, outputs = _Columns("given"), _Columns("found")
    blocks, starts = zip(*(_statements(case, inputs, outputs) for case in cases), strict=True)
    arrays = inputs.arrays() | outputs.arrays()
    source = f"enable {enable};\n" if enable else ""
    for index, (name, array) in enumerate(arrays.items()):
        variable = (
            f"var<storage, read_write> {name}: array<array<{NAMES[array.dtype]}, {array.shape[1]}>>"
        )
        source += f"@group(0) @binding({index}) {variable};\n"
    source += f"@compute @workgroup_size({THREADS})\n"
    source += "fn main(@builtin(local_invocation_index) i: u32) {\n"
    source += "".join(f"let {name}_row = {name}[i];\n" for name in inputs.arrays())
    for name, array in outputs.arrays().items():
        source += f"var {name}_row: array<{NAMES[array.dtype]}, {array.shape[1]}>;\n"
    source += "\n".join(blocks)
    source += "".join(f"{name}[i] = {name}_row;\n" for name in outputs.arrays()) + "}"
    device.kernel(source)(groups=1, **arrays)

    faults = []
    for case, start in zip(cases, starts, strict=True):
        expected = case.expected
        found = arrays[f"found_{stored(case.result)}"][:, start : start + expected[0].size]
        found = found.reshape(expected.shape)
        wrong = found != expected
        if case.result.startswith("f"):
            wrong &= ~(np.abs(found.astype(np.float64) - expected) <= case.tolerance)
        if wrong.any():
            row = np.argwhere(wrong)[0][0]
            given = [f"{values.dtype} {values[row]}" for values in case.arguments]
            faults.append(f"{case.expression} of {given}: {found[row]}, not {expected[row]}")
    assert not faults, "\n".join(faults)

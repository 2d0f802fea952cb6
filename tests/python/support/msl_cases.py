"""Runs many MSL expressions in one kernel, since compiling is what takes the time."""

import numpy as np
from ml_dtypes import bfloat16

HEADER = "#include <metal_stdlib>\nusing namespace metal;\n"
DTYPES = {
    "float": np.float32,
    "half": np.float16,
    "bfloat": bfloat16,
    "char": np.int8,
    "uchar": np.uint8,
    "short": np.int16,
    "ushort": np.uint16,
    "int": np.int32,
    "uint": np.uint32,
    "long": np.int64,
    "ulong": np.uint64,
}


def evaluate(device, expressions, operand, result, *inputs, lanes=1):
    """Each expression of x, y and z, which have `lanes` lanes, for each row of the inputs."""
    suffix = str(lanes) if lanes > 1 else ""
    packed = "packed_" if lanes > 1 else ""
    names = "xyz"[: len(inputs)]
    loads = "".join(f"const {operand}{suffix} {name} = {name}s[i];" for name in names)
    stores = "\n".join(
        f"out[{row} * count + i] = {result}{suffix}({expression});"
        for row, expression in enumerate(expressions)
    )
    buffers = "".join(f"device const {packed}{operand}{suffix}* {name}s, " for name in names)
    kernel = device.kernel(
        f"""{HEADER} kernel void run({buffers} device {packed}{result}{suffix}* out,
            uint i [[thread_position_in_grid]], uint count [[threads_per_grid]]) {{
            {loads}\n{stores}\n}}"""
    )
    arrays = [device.array(np.asarray(values).astype(DTYPES[operand])) for values in inputs]
    out = device.zeros((len(expressions), *arrays[0].shape), DTYPES[result])
    kernel(*arrays, out, threads=np.size(inputs[0]) // lanes)
    return dict(zip(expressions, out.numpy(), strict=True))


def assert_values(device, cases, declarations="", options=None):
    """`cases` maps a function body that returns a number or a vector to its expected lanes."""
    functions, calls = [], []
    for row, body in enumerate(cases):
        body = body if "return" in body else f"return {body};"
        functions.append(f"auto case{row}(int one) {{ {body} }}")
        calls.append(f"put(out + {4 * row}, case{row}(one));")
    kernel = device.kernel(
        f"""{HEADER} {declarations}
        template <class T> void put(device float* out, T value) {{ *out = float(value); }}
        template <class T, int N> void put(device float* out, vec<T, N> value) {{
            for (int i = 0; i < N; ++i) out[i] = float(value[i]);
        }}
        {chr(10).join(functions)}
        kernel void run(device float* out, constant int& one) {{ {" ".join(calls)} }}""",
        **(options or {}),
    )
    out = device.zeros((len(cases), 4))
    kernel(out, 1, threads=1)
    for (body, expected), got in zip(cases.items(), out.numpy(), strict=True):
        expected = np.ravel(expected).astype(np.float32)
        np.testing.assert_allclose(got[: len(expected)], expected, rtol=1e-6, err_msg=body)

"""Assembles SPIR-V, and evaluates many instructions in one kernel to compare each with NumPy.

Types and constants are declared by being named: `%u8`, `%v3f32`, `%m2v3f32` (two columns),
`%a4_u32`, `%s_u32_f32` (a struct), `%pFunction_f32`, and `%i32_7` or `%i32_n7` for 7 and -7.
"""

import re
import subprocess
from dataclasses import dataclass

import numpy as np

from helpers import needs

THREADS = 260
# `cpu` runs a group of one as scalar code, and one of 65 as whole vectors and a partial one.
GROUP_SIZES = [1, 65]

BLOCKS = "WorkgroupMemoryExplicitLayoutKHR"
CAPABILITIES = {
    r"[iu]8\b": ("i8", "Int8", "StorageBuffer8BitAccess"),
    r"[iu]16\b": ("i16", "Int16", "StorageBuffer16BitAccess"),
    r"[iu]64\b": ("i64", "Int64"),
    r"f16\b": ("f16", "Float16", "StorageBuffer16BitAccess"),
    r"f64\b": ("f64", "Float64"),
    r"Op[SU]+Dot": (
        "dot_product",
        "DotProduct",
        "DotProductInputAll",
        "DotProductInput4x8BitPacked",
    ),
}
DECLARATIONS = {
    r"(\w+)_null": r"OpConstantNull %\1",
    r"bool": "OpTypeBool",
    r"u(\d+)": r"OpTypeInt \1 0",
    r"i(\d+)": r"OpTypeInt \1 1",
    r"f(\d+)": r"OpTypeFloat \1",
    r"v(\d)([iuf]\d+|bool)": r"OpTypeVector %\2 \1",
    r"m(\d)(v\df\d+)": r"OpTypeMatrix %\2 \1",
    r"a(\d+)_(\w+)": r"OpTypeArray %\2 %u32_\1",
    r"s_([a-z0-9]+)_(\w+)": r"OpTypeStruct %\1 %\2",
    r"p([A-Z][A-Za-z]+)_(\w+)": r"OpTypePointer \1 %\2",
    r"([iuf]\d+)_(\d+)": r"OpConstant %\1 \2",
    r"([iuf]\d+)_n(\d+)": r"OpConstant %\1 -\2",
}


def declared(lines):
    """`lines`, each after the declarations of the types and constants that it is first to name."""
    result, seen = [], set()

    def declare_names_in(line):
        for name in re.findall(r"%(\w+)", line):
            for pattern, template in DECLARATIONS.items() if name not in seen else ():
                if match := re.fullmatch(pattern, name):
                    seen.add(name)
                    declare_names_in(text := match.expand(template))
                    result.append(f"%{name} = {text}")
                    break

    for line in lines:
        declare_names_in(line)
        result.append(line)
    return result


def assemble(
    device, body, *, group_size, decorations="", globals="", functions="", capabilities=""
):
    """A kernel whose entry block goes on with `body`, after any OpVariable lines in it.

    `%id` is the thread's number. Skips the test if the device lacks a type in the text.
    """
    text = globals + functions + body
    capabilities = {"Shader", *capabilities.split()}
    for pattern, (feature, *names) in CAPABILITIES.items():
        if re.search(pattern, text):
            needs(device, feature)
            capabilities.update(names)
    variables = [line for line in body.splitlines() if "OpVariable" in line]
    code = [
        "%main = OpFunction %void None %procedure",
        "%entry = OpLabel",
        *variables,
        "%position = OpLoad %v3u32 %invocation",
        "%id = OpCompositeExtract %u32 %position 0",
        *(line for line in body.splitlines() if line not in variables),
        "OpReturn\nOpFunctionEnd",
        functions,
    ]
    head = ["%void = OpTypeVoid", "%procedure = OpTypeFunction %void"]
    head += ["%invocation = OpVariable %pInput_v3u32 Input", *globals.splitlines()]
    interface = re.findall(r"(%\w+) = OpVariable", "\n".join(head))
    module = [
        *(f"OpCapability {name}" for name in sorted(capabilities)),
        'OpExtension "SPV_KHR_integer_dot_product"' * ("DotProduct" in capabilities),
        'OpExtension "SPV_KHR_workgroup_memory_explicit_layout"' * (BLOCKS in capabilities),
        '%std = OpExtInstImport "GLSL.std.450"',
        "OpMemoryModel Logical GLSL450",
        f'OpEntryPoint GLCompute %main "main" {" ".join(interface)}',
        f"OpExecutionMode %main LocalSize {group_size} 1 1",
        "OpDecorate %invocation BuiltIn GlobalInvocationId",
        decorations,
        # As one line, the code comes after all that it names.
        *declared([*head, "\n".join(code)]),
    ]
    command = ["spirv-as", "--target-env", "vulkan1.2", "-o", "-", "-"]
    source = "\n".join(module).encode()
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, check=True).stdout


@dataclass
class Case:
    """Instructions, split by ";", that read `$a`, `$b`, `$c` and `$d`. The last gives the result,
    whose type is `$T`. Other names with a "$" are the case's own.

    Each array has a row for each thread: a scalar, a vector, or a matrix as (columns, rows).
    `result` is a dtype, if `expected` is more precise. `tolerance` is absolute. Rows outside
    `defined` run too, but may give any value.
    """

    code: str
    arguments: tuple
    expected: np.ndarray
    tolerance: np.ndarray | float = 0
    defined: np.ndarray | bool = True
    result: np.dtype | None = None


def type_name(dtype, shape=()):
    dtype = np.dtype(dtype)
    scalar = "bool" if dtype.kind == "b" else f"{dtype.kind}{dtype.itemsize * 8}"
    return "".join(f"{kind}{size}" for kind, size in zip("mv"[2 - len(shape) :], shape)) + scalar  # noqa: B905


class Block:
    """A storage block with one array for each scalar type. A column holds a value a thread."""

    def __init__(self, name):
        self.name, self.columns = name, {}

    def add(self, column):
        """The instructions that point at a new column's value, the pointer, and the column."""
        column = np.array(column, np.uint32 if column.dtype == bool else column.dtype)
        scalar = type_name(column.dtype)
        columns = self.columns.setdefault(scalar, [])
        name = f"%{self.name}_{scalar}_at{len(columns)}"
        lines = [
            f"{name}i = OpIAdd %u32 %id %u32_{len(columns) * THREADS}",
            f"{name} = OpAccessChain %pStorageBuffer_{scalar} %{self.name} "
            f"%u32_{list(self.columns).index(scalar)} {name}i",
        ]
        columns.append(column)
        return lines, name, column

    def lay_out(self, binding):
        """Decorations, declarations, and the offset of each column."""
        name, offset, places = self.name, 0, []
        decorations = [f"OpDecorate %{name}_block Block", f"OpDecorate %{name} Binding {binding}"]
        decorations += [f"OpDecorate %{name} DescriptorSet 0"]
        declarations = []
        for member, (scalar, columns) in enumerate(self.columns.items()):
            array = f"%{name}_{scalar}s"
            declarations += [f"{array} = OpTypeArray %{scalar} %u32_{len(columns) * THREADS}"]
            decorations += [f"OpDecorate {array} ArrayStride {columns[0].itemsize}"]
            decorations += [f"OpMemberDecorate %{name}_block {member} Offset {offset}"]
            for column in columns:
                places.append((offset, column))
                offset += column.nbytes
            offset += -offset % 16
        members = " ".join(f"%{name}_{scalar}s" for scalar in self.columns)
        declarations += [f"%{name}_block = OpTypeStruct {members}"]
        declarations += [f"%{name} = OpVariable %pStorageBuffer_{name}_block StorageBuffer"]
        memory = np.zeros(offset, np.uint8)
        for start, column in places:
            memory[start : start + column.nbytes] = column.view(np.uint8)
        return decorations, declarations, memory, places


def load(block, array, name, lines):
    if array.ndim > 1:
        parts = [load(block, array[:, i], f"{name}_{i}", lines) for i in range(array.shape[1])]
        kind = type_name(array.dtype, array.shape[1:])
        lines += [f"{name} = OpCompositeConstruct %{kind} {' '.join(parts)}"]
        return name
    code, pointer, _ = block.add(array)
    lines += code
    if array.dtype == bool:
        lines += [f"{name}w = OpLoad %u32 {pointer}", f"{name} = OpINotEqual %bool {name}w %u32_0"]
    else:
        lines += [f"{name} = OpLoad %{type_name(array.dtype)} {pointer}"]
    return name


def store(block, dtype, shape, name, lines):
    """The columns that the components go to."""
    columns = []
    for index in np.ndindex(shape):
        part = name + "".join(f"_{i}" for i in index)
        if index:
            path = " ".join(map(str, index))
            lines += [f"{part} = OpCompositeExtract %{type_name(dtype)} {name} {path}"]
        if dtype.kind == "b":
            lines += [f"{part}w = OpSelect %u32 {part} %u32_1 %u32_0"]
        code, pointer, column = block.add(np.full(THREADS, 99, dtype))
        lines += [*code, f"OpStore {pointer} {part}{'w' * (dtype.kind == 'b')}"]
        columns.append(column)
    return columns


def faults_of(case, found):
    expected = case.expected
    if found.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            near = np.abs(found.astype(np.float64) - expected) <= case.tolerance
        right = near | (found == expected) | (np.isnan(found) & np.isnan(expected))
    else:
        right = found == expected
    defined = np.asarray(case.defined)
    assert defined.any(), case.code
    defined = defined.reshape(defined.shape + (1,) * (right.ndim - defined.ndim))
    wrong = np.nonzero(~right & defined)[0]
    return [
        f"{case.code[-120:]} of "
        f"{', '.join(f'{each.dtype} {each[row]}' for each in case.arguments)} "
        f"is {found.dtype} {found[row]}, not {expected[row]} ({len(wrong)} wrong)"
        for row in wrong[:1]
    ]


def check(device, cases, group_size, *, decorations="", globals="", constants=None, **parts):
    """The arguments lie in the block `%in`, and the results in `%out`."""
    inputs, outputs, lines, names, results = Block("in"), Block("out"), [], {}, []
    for number, case in enumerate(cases):
        dtype, shape = np.dtype(case.result or case.expected.dtype), case.expected.shape[1:]
        words = {"T": "%" + type_name(dtype, shape)}
        for letter, array in zip("abcd", case.arguments, strict=False):
            if id(array) not in names:
                names[id(array)] = load(inputs, array, f"%x{len(names)}", lines)
            words[letter] = names[id(array)]
        *steps, last = re.sub(
            r"\$(\w+)", lambda word, w=words, n=number: w.get(word[1], f"%c{n}{word[1]}"), case.code
        ).split(";")
        lines += [*steps, f"%r{number} = {last}"]
        results.append(store(outputs, dtype, shape, f"%r{number}", lines))

    in_decorations, in_declarations, given, _ = inputs.lay_out(0)
    out_decorations, out_declarations, made, places = outputs.lay_out(1)
    module = assemble(
        device,
        "\n".join(lines),
        group_size=group_size,
        decorations="\n".join([*in_decorations, *out_decorations, decorations]),
        globals="\n".join([*in_declarations, *out_declarations, globals]),
        **parts,
    )
    device.kernel(module, constants=constants or {})(given, made, threads=THREADS)
    for start, column in places:
        column[:] = made[start : start + column.nbytes].view(column.dtype)
    faults = [
        fault
        for case, columns in zip(cases, results, strict=True)
        for fault in faults_of(case, np.stack(columns, -1).reshape(case.expected.shape))
    ]
    assert not faults, "\n" + "\n".join(faults)


def std(name, operands="$a"):
    return f"OpExtInst $T %std {name} {operands}"


def pairs(values, dtype):
    """Two arrays whose rows hold every pair of up to 16 values."""
    values = np.array(values, dtype)
    assert len(values) ** 2 <= THREADS
    return np.resize(np.repeat(values, len(values)), THREADS), np.resize(values, THREADS)


def edge_pairs(bits):
    """As unsigned integers."""
    top = 1 << bits - 1
    mixed = 0x9E3779B97F4A7C15 >> 64 - bits
    values = [0, 1, 2, 7, bits - 1, bits, 1 << bits // 2, mixed, mixed >> 1, top - 1, top, top + 1]
    values += [2000000011 % top, 2 * top - 7, 2 * top - 2, 2 * top - 1]
    return pairs(values, f"u{bits // 8}")


def signed(array):
    return array.view(f"i{array.itemsize}")


def exactly(function, *arrays, dtype):
    """`function` of Python's integers, wrapped to `dtype`."""
    dtype = np.dtype(dtype)
    values = np.frompyfunc(function, len(arrays), 1)(*(each.astype(object) for each in arrays))
    return (values % 256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)


def vectors(array, size):
    """Rows of `size` values, with each value in each place."""
    return np.stack([np.roll(array, 37 * i) for i in range(size)], -1)

"""Renames what an MSL source declares, to names that look like those of Metal's library."""

import re

# A rewriter that went by spellings would take each for a template, a swizzle, a SIMD-group
# function, a half or a feature that kernlet lacks.
MISLEADING = [
    "x_t",
    "y_v",
    "my_cast",
    "is_a",
    "make_b",
    "add_c",
    "remove_d",
    "rgb",
    "xy",
    "zyx",
    "ww",
    "rgba",
    "bgr",
    "quad_x",
    "simd_y",
    "simdgroup_z",
    "half_way",
    "bfloat_like",
    "vector_sum",
    "matrix_size",
    "m3x3",
    "texture2d_in",
    "depth2d_out",
    "double_it",
    "atomic_hits",
    "atomic_x_explicit",
    "own_acceleration_structure",
    "pack_half_to_x",
]


def renamed(source, names, random):
    """Each of `names` becomes another misleading name. There is a stock for any number."""
    stock = list(random.permutation(MISLEADING))
    while len(stock) < len(names):
        stock.append(
            random.choice(["is_{}", "{}_t", "quad_{}", "half_{}"]).format(f"n{len(stock)}")
        )
    new = dict(zip(random.permutation(sorted(names)), stock, strict=False))
    return re.sub(r"(?<![\w.])\d[\w.]*|\w+", lambda word: new.get(word[0], word[0]), source)


def declared_names(source):
    """Those that follow a type or a `struct`, but for any that may also be the library's."""
    types = r"(?:u?(?:char|short|int|long)|float|half|bfloat|bool)[234]?|auto|struct|class|void"
    found = set(re.findall(rf"\b(?:{types})[ *&]+([A-Za-z]\w*)", source))
    kept = [
        "const",
        "device",
        "constant",
        "thread",
        "threadgroup",
        "operator",
        "first",
        "second",
        "size",
        "type",
        "value",
        "max",
        "min",
        "exp",
        "cos",
        "dot",
        "step",
        "sum",
        "begin",
        "end",
        "x",
        "y",
        "z",
        "w",
        "r",
        "g",
        "b",
        "a",
    ]
    return {name for name in found - set(kept) if not re.fullmatch("[xyzw]+|[rgba]+", name)}

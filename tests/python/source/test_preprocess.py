"""The C preprocessor, seen through WGSL and MSL kernels."""

import numpy as np
import pytest

import kernlet as kl

STORE = """
@group(0) @binding(0) var<storage, read_write> out: array<f32>;
@compute @workgroup_size(1) fn main() { out[0] = VALUE; }
"""


def value_of(device, source, **options):
    out = np.zeros(1, np.float32)
    device.kernel(source, **options)(out, groups=1)
    return out[0]


def test_macros_and_conditions(device):
    source = """
        #define NEGATIVE -2.0f
        #define PASTE(a, b) a##b
        #define SUM(first, ...) (first + add(__VA_ARGS__))
        #define CALL(f, ...) f(1.0, ## __VA_ARGS__)
        #define SCALE(f) (0x1p-1f * \\
                          f)
        #define TERM 1
        #define TERM 1000 /* the later one
                             counts */
        #pragma anything at all
        fn add(a: f32, b: f32) -> f32 { return a + b; } /* /* nested */ it's a comment */
        fn même(a: f32) -> f32 { return a; }
        #if defined(FAST) && LEVEL > 2 && !defined(__cplusplus) && !__has_include("none.wgsl")
        #define VALUE -NEGATIVE + SUM(10, 20, 30) + PASTE(ad, d)(TERM, SCALE(8)) + CALL(même)
        #elif 1
        #error not this
        #else
        #import it's not read
        #endif
    """
    assert value_of(device, source + STORE, defines={"FAST": "", "LEVEL": 3}) == 1067


def test_includes_are_found_beside_their_file_and_in_include_dirs(device, tmp_path):
    for name, text in {
        "main.wgsl": '#include "parts/a.wgsl"\n#include <b.wgsl>\n#define VALUE a + b\n' + STORE,
        "parts/a.wgsl": '#include "../library/b.wgsl"\n#include "near.wgsl"\nconst a = near;',
        "parts/near.wgsl": "const near = 1.0;",
        "library/near.wgsl": "const near = 100.0;",
        "library/b.wgsl": "#pragma once\nconst b = 2.0;",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert value_of(device, tmp_path / "main.wgsl", include_dirs=[tmp_path / "library"]) == 3


def test_an_error_in_an_included_file_quotes_that_file(device, tmp_path):
    (tmp_path / "part.wgsl").write_text(
        "#define ID(x) x\n\nconst a = ID(\n1);\nconst b = nowhere;\n"
    )
    with pytest.raises(kl.CompileError, match=r"part\.wgsl:5: .*\n.*const b = nowhere;") as caught:
        device.kernel(
            '\n#include "part.wgsl"\n' + STORE, defines={"VALUE": 1}, include_dirs=[tmp_path]
        )
    assert caught.value.line == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('#include "none.wgsl"', "cannot find 'none.wgsl'.*include_dirs"),
        ("#error choose a size", "choose a size"),
        ("#import module::item", "not a directive"),
        ("#if 1 +\n#endif", "expression"),
        ("#if 1 / 0\n#endif", "division by zero"),
        ("#endif", "#if"),
        ("const a = F(1, 2);", "too many"),
        ("const a = F(nowhere\n);", "nowhere"),
        ("/* open", "never closed"),
    ],
)
def test_errors_have_the_users_line(text, message):
    with pytest.raises(kl.CompileError, match=message) as caught:
        kl.entries(f"#define F(x) \\\n x\n{text}\n#define VALUE 1\n{STORE}", language="wgsl")
    assert caught.value.line == 3


@pytest.mark.parametrize("name", ["", "1A", "A B", "A=1", "$(id)"])
def test_a_define_needs_a_name(name):
    with pytest.raises(kl.CompileError, match="needs a name"):
        kl.entries(STORE, defines={name: 1})


def test_msl_sees_metals_macros_and_pragmas_in_macros(device):
    out = np.zeros(2, np.float32)
    device.kernel("""
        #include <metal_stdlib>
        #define UNROLLED(h) _Pragma("clang loop unroll(full)") for (int i = 0; i < h; ++i)
        #if __METAL_VERSION__ >= 310 && defined(__HAVE_BFLOAT__) && __has_include(<metal_math>)
        kernel void f(device float* out) {
            UNROLLED(4) out[0] += 1.5h;
            out[1] = __LINE__;
        }
        #endif""")(out, threads=1)
    assert out.tolist() == [6, 7]

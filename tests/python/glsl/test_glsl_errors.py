"""What a GLSL shader's author is told: the line, a caret, and the shader's own names."""

import pytest

import kernlet as kl
from helpers import run_script

HEAD = """#version 450
layout(binding = 0) buffer Out { float o[]; };
struct Ray { vec3 from; float t[2]; }; struct Hit { Ray ray; int id; };
"""


def main(body):
    return f"void main() {{ {body} }}"


@pytest.mark.parametrize(
    ("line", "message", "culprit"),
    [
        (main("o[0] = nowhere;"), "'nowhere' is not declared", "nowhere"),
        (main("int i = o[0];"), "needs an int, but is given a float. Convert it with int(", "= o"),
        (
            main("o[0] = ivec3(1) * mat2x3(1)[0].xy;"),
            "cannot combine an ivec3 with a vec2",
            "* mat",
        ),
        (main("Ray r; Hit h; h = r;"), "needs a Hit, but is given a Ray", "= r"),
        (main("Hit h; o[0] = h.ray.t + 1;"), "cannot combine a float[2] with an int", "+ 1"),
        (main("o[0] = !o[1];"), "'!' cannot be applied to a float", "!"),
        (main("Hit h; o[0] = h.nope;"), "there is no member 'nope'", "nope"),
        (main("vec2 v; o[0] = v.Y;"), "there is no member 'Y'", "Y"),
        (main("o[0] = dot(1, 2, 3);"), "no function 'dot' that takes", "dot"),
        (main("gl_WorkGroupID.x = 1;"), "cannot assign to 'gl_WorkGroupID'", "gl_"),
        (main("o[0] = 1 o[1] = 2;"), "expected ',' or ';' before 'o'", "o[1]"),
        (main("uint8_t b;"), "#extension GL_EXT_shader_explicit_arithmetic_types", "uint8_t"),
        (main("mat2x3 m = {vec3(1)};"), "wrong number of matrix columns: mat2x3", "m ="),
        (main("o[0] = dFdx(o[1]);"), "belong to fragment shaders", "dFdx"),
        ("void main()\u00a0{}", "plain ASCII", "\u00a0"),
        ("int f() { return f(); }" + main("f();"), "'f' is recursive", "f() {"),
        ("int f();" + main("f();"), "'f' is called, but has no body", "f();"),
        ("uniform float gain = 2;" + main(""), "pass 'gain' in each launch", "= 2"),
        ("uniform float a, b;" + main("o[0] = c;"), "'c' is not declared", "c;"),
        ("void f(atomic_uint c) {}" + main(""), "Use the counter by its name", "atomic_uint"),
        ("uniform flaot gain;" + main(""), "'flaot' is not a type", "flaot"),
        ("layout(local_size_y = 5000) in;" + main(""), "max_group_size", "local_size_y"),
    ],
)
def test_an_error_points_at_its_cause(device, line, message, culprit):
    with pytest.raises(kl.CompileError) as caught:
        device.kernel(HEAD + line)
    words, quoted, caret = str(caught.value).splitlines()
    assert caught.value.line == 4 and message in words
    assert quoted[caret.index("^") :].startswith(culprit)


def test_an_error_in_an_included_file(device, tmp_path):
    (tmp_path / "parts.glsl").write_text(
        "#define HALF 0.5\n\nint half_of(int x) { return x + y; }\n"
    )
    with pytest.raises(kl.CompileError, match=r"parts\.glsl:3: 'y' is not declared"):
        device.kernel(HEAD + '#include "parts.glsl"\n' + main(""), include_dirs=[tmp_path])


def test_a_missing_end(device):
    with pytest.raises(kl.CompileError, match="ends too soon"):
        device.kernel(HEAD + "void main() {")
    with pytest.raises(kl.CompileError, match="no compute entry point"):
        device.kernel(HEAD)


def test_huge_declarations_are_refused_within_a_gibibyte(device):
    doubling = [f"const float a{n}{'[2]' * n} = {{a{n - 1}, a{n - 1}}};" for n in range(1, 40)]
    nesting = [f"struct S{n} {{ S{n - 1} a, b; }};" for n in range(1, 60)]
    zeros = "#extension GL_EXT_null_initializer : enable\nconst float a[1 << 30] = {};"
    shaders = {
        "const float a0 = 1;" + "".join(doubling) + main(""): "256 MiB",
        "struct S0 { int a; };" + "".join(nesting) + main(""): "100000 members",
        main("float a[1 << 28], b[1 << 28]; o[0] = float(a == b);"): "copied or compared",
        zeros + main("o[0] = a[int(o[1])];"): "one constructor",
        "buffer B { vec4 a[1 << 28]; float b; };" + main("b = 1;"): "numbers in a block",
        main("float a[1 << 30][1 << 30][16]; a[int(o[0])][0][0] = 1; o[0] = a[1][0][0];"): "KiB",
        "shared float a[1 << 30][1 << 30][16];" + main("a[0][0][0] = 1;"): "max_group_memory",
    }
    run_script(
        device,
        f"""
        device = kl.Device()
        for text, message in {shaders!r}.items():
            try:
                device.kernel({HEAD!r} + text)
                raise SystemExit(f"accepted: {{text}}")
            except kl.CompileError as error:
                assert message in str(error), error
        import os, psutil
        if os.name == "nt":
            assert psutil.Process().memory_info().peak_wset < 2**30
        else:
            # Unlike ru_maxrss, this leaves out the parent's peak.
            assert int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) < 2**20
        """,
    )

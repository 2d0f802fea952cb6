"""Shaders as people save them, and those past kernlet's limits."""

import os

import numpy as np
import pytest

import kernlet as kl
from helpers import SAXPY, run_script

METAL = """#include <metal_stdlib>
#define SCALED(v) \\
    (a * v)
kernel void saxpy(device const float* x, device float* y, constant float& a,
                  uint i [[thread_position_in_grid]]) { y[i] += SCALED(x[i]); }
"""
GLSL = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(binding = 2) uniform A { float a; };
void main() { y[gl_GlobalInvocationID.x] += a * x[gl_GlobalInvocationID.x]; }
"""
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "scripts": lambda text: f"// größe 日本語 it's @ [[\n{text}/* ∑ */".encode(),
    "latin1": lambda text: f"// größe\n{text.rstrip()}".encode("latin-1"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("suffix", [".WGSL", ".Metal", ".comp"])
def test_a_file_reads_as_the_clean_one(device, tmp_path, save, suffix):
    quotes = "'" if os.name == "nt" else "'\""
    path = tmp_path / f"é 日本 {quotes}$(touch made)`;{suffix}"
    path.write_bytes(save({".WGSL": SAXPY, ".Metal": METAL, ".comp": GLSL}[suffix]))
    y = np.ones(3, np.float32)
    device.kernel(path)(np.float32([1, 2, 3]), y, 2.0, threads=3)
    assert y.tolist() == [3, 5, 7]


def test_a_no_break_space_is_a_space_in_msl():
    assert kl.entries(METAL.replace("kernel void ", "kernel\u00a0void\u00a0")) == ["saxpy"]


@pytest.mark.parametrize(("text", "entry"), [(SAXPY, "saxpy"), (METAL, "saxpy"), (GLSL, "main")])
def test_the_language_follows_from_the_text(tmp_path, text, entry):
    text = f"/* kernel void fn f #version */ // @compute [[\n{text}"
    (tmp_path / "shader.txt").write_text(text)
    assert kl.entries(text) == kl.entries(tmp_path / "shader.txt") == [entry]


def test_shell_text_in_an_entry_or_define_stays_text(device, tmp_path):
    command = f"$(touch {tmp_path}/made)"
    with pytest.raises(kl.CompileError, match="no compute entry point"):
        device.kernel(SAXPY, command)
    assert device.kernel(SAXPY, defines={"UNUSED": f'"{command}"'}).group_size == (64, 1, 1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("kernels/add.wgsl", "looks like a file name.*Path"),
        (" Add.METAL\n", "looks like a file name"),
        ("", "no compute entry point"),
        ("// nothing", "no compute entry point"),
        ("@fragment fn f() {}", "no compute entry point"),
        (SAXPY.encode(), "not SPIR-V.*as a string"),
    ],
)
def test_what_is_no_kernel_says_so(device, source, message):
    with pytest.raises(kl.CompileError, match=message):
        device.kernel(source)


def test_files_that_cannot_be_read(tmp_path):
    (tmp_path / "wide.wgsl").write_text(SAXPY, "utf-16")
    (tmp_path / "latin.wgsl").write_text(f"{SAXPY}const é = 1;", "latin-1")
    for name, message in [
        ("wide.wgsl", "UTF-16"),
        ("latin.wgsl", ":7: .*not UTF-8"),
        ("none.wgsl", "No such file"),
        ("", "directory"),
    ]:
        with pytest.raises(kl.CompileError, match=message):
            kl.entries(tmp_path / name)


def test_each_limit_is_named_under_a_cap_on_memory_and_time(tmp_path):
    (tmp_path / "cycle.wgsl").write_text('#include "cycle.wgsl"')
    (tmp_path / "30.wgsl").touch()
    for n in range(30):
        (tmp_path / f"{n}.wgsl").write_text(f'#include "{n + 1}.wgsl"\n' * 2)
    script = r"""
        import os, pathlib, sys
        if sys.platform == "linux":
            import resource
            resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
            resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        folder = pathlib.Path(os.environ["FOLDER"])
        chain = lambda form, n: "".join(form.format(i + 1, i) for i in range(n))
        for source in [
            " " * (17 << 20),
            pathlib.Path("/dev/zero"),
            folder / "cycle.wgsl",
            folder / "0.wgsl",
            chain("#define A{0} A{1} A{1}\n", 60) + "A60",
            chain("#define A{0} A{1}\n", 1000) + "A1000",
            "#define WIDE(x) " + "x " * 1000 + "\nWIDE(WIDE(WIDE(WIDE(1))))",
            "#define JOIN(x) x##x\n#define TWICE(x) JOIN(x)\n" + "TWICE(" * 40 + "a" + ")" * 40,
            "#if " + "(" * 10_000 + "1" + ")" * 10_000 + "\n#endif",
            "const a = " + "(" * 10_000 + "1" + ")" * 10_000 + ";",
            "fn f() " + "{" * 10_000 + "}" * 10_000,
            "fn f(x: f32) -> f32 { return " + "x + " * 30_000 + "x; }",
            "fn f(x: bool) -> bool { return " + "!" * 30_000 + "x; }",
            "fn f(x: i32) { " + "if x == 1 {} else " * 30_000 + "{} }",
            chain("const a{1} = a{0};", 30_000),
            "fn f() { var x = 0; " + "x += 1;" * 60_000 + "}",
        ]:
            try:
                kl.entries(source, language="wgsl")
            except kl.CompileError as error:
                print("limit of" in str(error) or error)
    """
    assert run_script(None, script, FOLDER=str(tmp_path), OPENBLAS_NUM_THREADS="1").split("\n") == [
        "True"
    ] * 16 + [""]

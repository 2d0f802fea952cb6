"""Short texts that would take a compiler's time or memory without end."""

from helpers import run_script

SCRIPT = r"""
    import sys, psutil
    device = kl.Device()
    if sys.platform == "linux":
        import resource
        # A GPU's driver maps more than this before any shader is read.
        cap = (1 << 30) + (psutil.Process().memory_info().data if device.kind == "gpu" else 0)
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    def chain(form, count):
        return "\n".join(form.format(i + 1, i) for i in range(count))

    def refused(above, body, limit, **options):
        source = f'''@group(0) @binding(0) var<storage, read_write> out: array<u32>;
            {above}
            @compute @workgroup_size(1) fn main() {{ {body} }}'''
        try:
            device.kernel(source, **options)
        except kl.CompileError as error:
            assert f"limit of {limit}" in str(error) and error.line, str(error)
        else:
            raise AssertionError(f"no limit of {limit}")

    doubling = "const c0 = array(1u, 2u);" + chain("const c{0} = array(c{1}, c{1});", 40)
    refused(doubling, "", "65536 numbers")
    refused("", doubling, "65536 numbers")
    refused("const ZEROS = array<u32, 500000000>();", "out[0] = ZEROS[3];", "65536 numbers")
    refused("struct S { a: array<u32, 500000000> }", "out[0] = S().a[out[0]];", "65536 numbers")
    refused("const Z = array<array<u32, 60000>, 2>();", "", "65536 numbers")
    table = "const T = array(" + "1, " * 2000 + ");"
    refused(table, "out[0] = T[out[0]];" * 2000, "1000000 numbers")
    refused("const T = array(" + "1, " * 2048 + ");", "", "2047 elements")
    structs = "struct S0 { a: u32 }" + chain("struct S{0} {{ a: S{1}, b: S{1} }}", 28)
    refused(structs, "", "64 levels")
    refused("alias A0 = u32;" + chain("alias A{0} = array<A{1}, 1>;", 5000), "", "64 levels")
    refused("alias A = " + "array<" * 1000 + "u32" + ", 1>" * 1000 + ";", "", "150 nested")
    values = "let a0 = out[0];" + chain("let a{0} = array(a{1}, a{1});", 25)
    refused("", values + "out[0] = a25" + "[out[0]]" * 25 + ";", "256 KiB")
    big = "@group(0) @binding(1) var<storage, read_write> big: array<array<u32, 100000000>, 2>;"
    refused(big, "big[0] = big[1];", "256 KiB")
    refused("", "var a: array<u32, 500000000>; out[0] = a[out[0]];", "256 KiB")
    calls = "fn f0() { out[0] += 1; }" + chain("fn f{0}() {{ f{1}(); f{1}(); }}", 60)
    refused(calls, "f60();", "1000000 operations")
    forms = "alias A0 = u32; fn f0(p: ptr<private, A0>) { *p = 1; }" + chain(
        "alias A{0} = array<A{1}, 2>; fn f{0}(p: ptr<private, A{0}>) {{"
        + "f{1}(&p[0]); f{1}(&p[1]);" + "out[0] += 1;" * 100 + "}}", 25)
    refused(forms + "var<private> all: A25;", "f25(&all);", "1000000 operations")
    refused(chain("fn f{0}() {{" + "out[0] = 1;" * 100 + "}}", 5000), "", "1000000 names")
"""


def test_each_is_refused_under_a_cap_of_1_gib(device):
    run_script(device, SCRIPT, OPENBLAS_NUM_THREADS="1")

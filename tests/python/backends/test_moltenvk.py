"""What MoltenVK needs, through its stand-in. `make test-moltenvk` runs the other tests on that."""

import functools
import re
import textwrap

import pytest

from helpers import DOUBLE, run_python, run_script
from stand_in_moltenvk import build_driver

# The M1's own sizes, with kernels that do nothing.
M1 = {"STAND_IN_M1": "1"}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return functools.cache(lambda: build_driver(tmp_path_factory.mktemp("moltenvk")))


@pytest.fixture
def behind_loader(vulkan_device, build):
    if vulkan_device.kind != "software":
        pytest.skip("the stand-in goes over a software driver")
    return {**build()[0], "KERNLET_DEVICE": "vulkan"}


@pytest.fixture
def on_moltenvk(behind_loader):
    def run(*parts, **environment):
        script = "".join(map(textwrap.dedent, parts))
        return run_script(None, script, **behind_loader | environment)

    return run


@pytest.mark.parametrize("version", ["10207", "10300", "10402"])
@pytest.mark.parametrize("with_loader", [True, False])
def test_fast_math_is_off_whatever_the_variable_says(on_moltenvk, build, version, with_loader):
    """The stand-in opens no device with fast math, nor without the portability extension."""
    found = on_moltenvk(
        DOUBLE,
        'print("f64" in kl.Device().features)',
        STAND_IN_VERSION=version,
        MVK_CONFIG_FAST_MATH_ENABLED="1",
        **({} if with_loader else build()[1]),
    )
    assert found == "False\n"


OPENING = """
try:
    kl.Device()
except kl.DeviceError as error:
    print(error)
"""


def test_a_version_that_takes_no_settings_is_refused(on_moltenvk):
    found = on_moltenvk(OPENING, STAND_IN_VERSION="10206")
    assert "fast math in MoltenVK 1.2.6. Install 1.2.7 or later" in found


def test_a_loader_that_hides_the_settings_is_refused(on_moltenvk):
    found = on_moltenvk(OPENING, STAND_IN_OLD_LOADER="1")
    assert "the Vulkan loader lacks VK_EXT_layer_settings" in found


def test_the_user_may_ask_for_its_log(behind_loader):
    script = "import kernlet; kernlet.Device()"
    result = run_python(None, "-c", script, MVK_CONFIG_LOG_LEVEL="3", **behind_loader)
    assert (result.returncode, "has started" in result.stderr) == (0, True)


def test_simd_groups_have_32_threads(on_moltenvk):
    script = """
        print(*[kl.Device().limits[f"{end}subgroup_size"] for end in ("min_", "", "max_")])
        out = kl.zeros(1)
        kl.kernel("kernel void sum(device float* x) { *x = metal::simd_sum(*x); }")(out, threads=64)
        kl.kernel(SAXPY, subgroup_size=32)
    """
    assert on_moltenvk(script, **M1) == "32 32 32\n"


BUFFERS = """
for count in range(18, 33):
    names = [f"b{i}" for i in range(count)]
    source = "".join(
        f"@group(0) @binding({i}) var<storage, read_write> {name}: array<u32>;"
        for i, name in enumerate(names)
    )
    source += f"@compute @workgroup_size(1) fn main() {{ b0[0] = {'[0] + '.join(names)}[0]; }}"
    try:
        kl.kernel(source)(*[kl.zeros(1, np.uint32) for _ in names], groups=1).wait()
    except kl.CompileError as error:
        print(count, error)
        break
"""


@pytest.mark.parametrize("version", ["10400", "10402"])
def test_a_kernel_may_have_as_many_buffers_as_are_reported(on_moltenvk, version):
    found = on_moltenvk(BUFFERS, STAND_IN_VERSION=version, **M1)
    assert re.match("32 .* needs 32 storage buffers, but .* allows 31", found)


def test_without_argument_buffers_the_limit_is_named(on_moltenvk):
    found = on_moltenvk(BUFFERS, MVK_CONFIG_USE_METAL_ARGUMENT_BUFFERS="0", **M1)
    assert re.match("30 .* needs 30 buffers.* allows 29 without Metal's argument buffers", found)


def test_no_launch_shares_a_pass_with_the_timestamp_before_it(on_moltenvk):
    script = """
        saxpy, x, y = kl.kernel(SAXPY), kl.array([1.0]), kl.zeros(1)
        with kl.Device().profile():
            for _ in range(3):
                saxpy(x, y, 2, threads=1)
        print(y.numpy()[0])
    """
    assert on_moltenvk(script) == "6.0\n"


def test_the_subgroup_operations_that_metal_lacks(on_moltenvk):
    script = """
        kernel = kl.kernel('''#version 450
            #extension GL_EXT_shader_explicit_arithmetic_types : require
            #extension GL_EXT_shader_subgroup_extended_types_int64 : require
            #extension GL_KHR_shader_subgroup_arithmetic : require
            #extension GL_KHR_shader_subgroup_shuffle : require
            layout(local_size_x = 4) in;
            layout(binding = 0) buffer Rows { i64vec2 rows[4][4]; };
            void main() {
                uint i = gl_SubgroupInvocationID;
                i64vec2 own = rows[0][i];
                rows[1][i] = subgroupShuffleXor(own, 3);
                rows[2][i] = subgroupInclusiveMax(ivec2(own));
                if (i != 1) { rows[3][i] = subgroupAdd(own); }
            }''')
        rows = np.zeros((4, 4, 2), np.int64)
        rows[0] = x = np.random.default_rng(1).integers(-(2**60), 2**60, (4, 2))
        kernel(rows, groups=1)
        assert (rows[1] == x[::-1]).all()
        assert (rows[2] == np.maximum.accumulate(x.astype(np.int32))).all()
        assert (rows[3, [0, 2, 3]] == x[[0, 2, 3]].sum(axis=0)).all()
    """
    on_moltenvk(script)


def test_code_that_is_rewritten_for_its_translator_keeps_its_meaning(on_moltenvk):
    script = """
        kernel = kl.kernel('''
            struct Pair { a: u32, b: u32 }
            @group(0) @binding(0) var<storage, read> rows: array<array<array<u32, 2>, 3>>;
            @group(0) @binding(1) var<storage, read_write> out: array<u32>;
            var<workgroup> count: atomic<u32>;
            @compute @workgroup_size(4) fn half(@builtin(global_invocation_id) id: vec3u) {
                atomicAdd(&count, 1u);
                workgroupBarrier();
                let row = rows[id.x];
                var pairs: array<Pair, 2>;
                pairs = array(Pair(row[0][1], 1), Pair(row[2][0], 2));
                out[id.x] = pairs[id.x % 2].a + 100 * atomicLoad(&count);
            }''')
        rows, out = np.arange(18, dtype=np.uint32).reshape(3, 3, 2), np.zeros(4, np.uint32)
        kernel(rows, out, groups=1)
        assert (out - 400).tolist() == [rows[0, 0, 1], rows[1, 2, 0], rows[2, 0, 1], 0]
    """
    on_moltenvk(script)

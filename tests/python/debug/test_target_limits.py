"""With KERNLET_LIMITS, a kernel that would not fit that target fails on every device."""

import pytest

from helpers import run_python, run_script

SCRIPT = """
    def attempt(memory=4, threads=64, buffers=1, groups=1):
        source = "".join(
            f"@group(0) @binding({n}) var<storage, read_write> b{n}: array<u32>;"
            for n in range(buffers)
        )
        source += f'''var<workgroup> tile: array<u32, {memory // 4}>;
            @compute @workgroup_size({threads}) fn main() {{ tile[b0[0]] = 1;
            {"".join(f"b{n}[0] = tile[b0[0]] - 1;" for n in range(buffers))} }}'''
        try:
            arguments = [kl.zeros(1, np.uint32) for _ in range(buffers)]
            kl.kernel(source)(*arguments, groups=groups).wait()
        except kl.Error:
            return False
        return True
    print(*[attempt(**{NAME: size}) for size in (MOST, MOST + STEP)])
"""


@pytest.mark.parametrize(
    ("target", "name", "most", "step"),
    [
        ("apple", "memory", 32768, 4),
        ("webgpu", "memory", 16384, 4),
        ("webgpu", "threads", 256, 1),
        ("webgpu", "buffers", 8, 1),
        ("webgpu", "groups", 65535, 1),
    ],
)
def test_a_kernel_fits_up_to_the_targets_limit(device, target, name, most, step):
    script = f"\n    NAME, MOST, STEP = {name!r}, {most}, {step}" + SCRIPT
    assert run_script(device, script, KERNLET_LIMITS=target, KERNLET_DEBUG="0") == "True False\n"


def test_an_unknown_target_is_an_error(device):
    result = run_python(device, "-c", "import kernlet; kernlet.zeros(1)", KERNLET_LIMITS="metal")
    assert "KERNLET_LIMITS is 'metal'" in result.stderr
    assert "apple, webgpu" in result.stderr

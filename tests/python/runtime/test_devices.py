"""Finding devices, and the command line."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import kernlet as kl
from helpers import ROOT, SAXPY, run_python, run_script


def test_the_same_id_gives_the_same_device(device):
    assert kl.Device(device.id) is device is device.zeros(1).device
    assert kl.Device(device.backend).backend == device.backend
    assert device.id in kl.devices()


def test_an_unknown_device_lists_the_real_ones(device):
    for wrong in ("metal", f"{device.backend}:99"):
        with pytest.raises(kl.DeviceError, match=device.id):
            kl.Device(wrong)


def test_software_drivers_rank_last():
    devices = [kl.Device(name) for name in kl.devices()]
    assert all((d.kind == "software") == ("llvmpipe" in d.name) for d in devices)
    assert [d.id for d in devices if d.kind == "cpu"] == ["cpu"]
    ranks = [["gpu", "cpu", "software"].index(d.kind) for d in devices]
    assert ranks == sorted(ranks)
    assert all("65,535" in d.warning for d in devices if "llvmpipe" in d.name)


def test_a_device_is_found_by_its_language(device):
    assert device.languages == {"wgsl", "glsl", "spirv", "msl", "slang", "hlsl"}
    able = [name for name in kl.devices() if kl.Device(name).limits["max_subgroup_size"] >= 32]
    found = run_script(device, 'print(*(kl.Device(language=x).id for x in ("wgsl", "msl")))')
    assert found.split() == [device.id, device.id if device.id in able else able[0]]
    assert kl.Device(device.id, language="msl") is device
    with pytest.raises(kl.ArgumentError, match="wgsl, msl, spirv, glsl"):
        kl.Device(language="opencl")


def test_what_a_device_reports_is_consistent(device):
    least, usual, most = (device.limits[f"{end}subgroup_size"] for end in ("min_", "", "max_"))
    assert 1 <= least <= usual <= most
    assert "cooperative_matrix" in device.features or not device.matrix_shapes


def test_only_the_driver_that_is_asked_for_is_loaded(device):
    loaded = run_script(
        device,
        """
        import psutil, re
        def drivers():
            maps = str([each.path for each in psutil.Process().memory_maps()])
            return sorted(set(re.findall(r"(cuda|vulkan)(?:.so|(?:-1)?.dll)", maps)))
        print(drivers())
        kl.zeros(1)
        print(drivers())
        """,
    )
    assert loaded.splitlines() == ["[]", str([device.backend] if device.backend != "cpu" else [])]


def test_the_validation_layers_are_on_when_asked_for(vulkan_device):
    if "VK_INSTANCE_LAYERS" not in os.environ:
        pytest.skip("`make test` asks for them")
    assert "khronos_validation" in Path("/proc/self/maps").read_text()


def test_the_first_example_runs(device):
    assert run_python(device, ROOT / "examples/saxpy.py").stdout == "[2. 4. 6.]\n"


def test_the_demo_matches_numpy(device):
    result = run_python(device, "-m", "kernlet", "demo")
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "results match NumPy")


def test_devices_lists_every_back_end():
    output = run_python(None, "-m", "kernlet", "devices").stdout
    headings = {line.split(":")[0] for line in output.splitlines()}
    assert {"cuda", "vulkan", "cpu"} <= headings
    assert "max_buffer_size" in output


def test_a_reader_that_stops_early_causes_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "kernlet", "devices"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


def test_check_prints_bindings_or_the_error(device, tmp_path):
    good, bad = tmp_path / "good.wgsl", tmp_path / "bad.wgsl"
    good.write_text(SAXPY)
    bad.write_text(SAXPY.replace("a * x", "b * x"))
    check = ("-m", "kernlet", "check", "--device", device.id)
    assert run_python(None, *check, good).returncode == 0
    result = run_python(None, *check, bad, tmp_path / "missing.wgsl", good)
    assert result.returncode == 1
    assert "y: array<f32> (storage, group 0, index 1, writable)" in result.stdout
    assert f"{bad.as_posix()}:6" in result.stderr and "missing.wgsl" in result.stderr


def test_check_takes_defines_and_constants(tmp_path):
    file = tmp_path / "sized.wgsl"
    file.write_text("override width: u32;\n@compute @workgroup_size(width, HEIGHT) fn main() {}")
    check = ("-m", "kernlet", "check", file, "-D", "HEIGHT=2")
    assert "width" in run_python(None, *check).stderr
    assert "group size (8, 2, 1)" in run_python(None, *check, "-C", "width=8").stdout

"""How buffers, kernels and profiles print, in a terminal and in Jupyter."""

from xml.etree import ElementTree

import numpy as np

from helpers import SAXPY

PARTICLES = """
struct Particle { pos: vec3f, mass: f32, vel: vec3f }
@group(0) @binding(0) var<storage, read_write> particles: array<Particle>;
@group(1) @binding(2) var<uniform> spare: f32;
@compute @workgroup_size(8, 4) fn main() { particles[0].mass = 1.0; }
"""


def parsed(thing):
    return ElementTree.fromstring(thing._repr_html_())


def rows_of(thing):
    return [[cell.text or "" for cell in row] for row in parsed(thing).find("tbody")]


def test_a_buffer_shows_its_shape_dtype_device_and_values(device):
    host = np.arange(6, dtype=np.int32).reshape(2, 3)
    heading = f"Buffer(shape=(2, 3), dtype=int32, device='{device.id}')"
    buffer = device.array(host)
    assert repr(buffer) == f"{heading}\n{host}"
    assert [part.text for part in parsed(buffer)] == [heading, str(host)]


def test_buffers_of_one_element_of_none_and_of_structs(device):
    assert repr(device.array(2.5)).endswith("\n2.5")
    assert repr(device.empty(0)).endswith("\n[]")
    pairs = device.array(np.array([(1, 2.5)], [("a", "<i4"), ("b", "<f4")]))
    assert parsed(pairs).findtext("pre") == "[(1, 2.5)]"


def test_a_large_buffer_shows_its_ends(device):
    text = repr(device.array(np.arange(1_000_000, dtype=np.uint32).reshape(1000, 1000)))
    assert text.endswith("\n[0 1 2 ... 999997 999998 999999]")


def test_printing_a_buffer_does_not_spoil_a_recording(device):
    x, y = device.array([1.0]), device.zeros(1)
    with device.record() as graph:
        assert "record" in repr(x)
        y.write(x)
    graph()
    assert y.numpy() == [1]


def test_a_kernel_shows_its_bindings_and_layouts(device):
    kernel = device.kernel(PARTICLES, label="<move>")
    heading = f"Kernel '<move>' on {device.id}, group size (8, 4, 1)"
    layout = ["0  pos: float32[3]", "12  mass: float32", "16  vel: float32[3]", "32  bytes in all"]
    assert [line.strip() for line in repr(kernel).splitlines()] == [
        heading,
        "particles: array<Particle> (storage, group 0, index 0, writable)",
        *layout,
        "spare: f32 (uniform, group 1, index 2, unused)",
    ]
    assert parsed(kernel).findtext("caption") == heading
    particles, spare = rows_of(kernel)
    assert particles[:-1] == ["particles", "array<Particle>", "storage", "0", "0", "writable"]
    assert [line.strip() for line in particles[-1].splitlines()] == layout
    assert spare == ["spare", "f32", "uniform", "1", "2", "unused", ""]


def test_a_profile_has_a_row_for_each_name(device):
    saxpy, x, y = device.kernel(SAXPY, label="a <b> c"), device.zeros(8), device.zeros(8)
    with device.profile() as profile:
        assert repr(profile).startswith("<Profile: ")
        assert parsed(profile).text == repr(profile)
        saxpy(x, y, 1, threads=8)
        saxpy(x, y, 1, threads=8)
        x.write(y)
    assert repr(profile) == str(profile)
    assert {row[0]: row[1] for row in rows_of(profile)} == {"a <b> c": "2", "copy": "1"}

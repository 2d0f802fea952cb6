"""Device.time and kl.tune. Costs here differ by so much that no noise can swap them."""

import os
import subprocess
import sys
import time

import pytest

import kernlet as kl

SPIN = """
@group(0) @binding(0) var<storage, read_write> out: array<u32>;
@group(0) @binding(1) var<uniform> steps: u32;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
    var state = id.x;
    for (var i = 0u; i < steps; i++) { state = (state ^ (state >> 7u)) * 2654435761u + i; }
    out[id.x] = state | 1u;
}
"""


def test_time_leaves_out_the_host(device):
    x, y = device.zeros(4), device.zeros(4)

    def work():
        y.write(x)
        time.sleep(0.2)
        x.write(y)

    assert 0 < device.time(work) < 0.2
    assert device.time(lambda: None) == 0


def test_time_takes_graphs_and_works_inside_a_profile(device):
    x = device.zeros(4)
    with device.record() as graph:
        x.copy()
    assert device.time(graph) > 0
    with device.profile() as profile:
        assert device.time(graph) > 0
    assert {entry.name for entry in profile.entries} == {"copy"}


def test_time_refuses_what_it_cannot_time(device):
    with pytest.raises(kl.ArgumentError, match="Pass a function"):
        device.time(device.zeros(1).read())
    with device.record(), pytest.raises(kl.ArgumentError, match="while recording"):
        device.time(lambda: None)
    with pytest.raises(ZeroDivisionError):
        device.time(lambda: 1 / 0)
    for other in set(kl.devices()) - {device.id}:
        with pytest.raises(kl.ArgumentError, match=f"queued on {other}, not on {device.id}"):
            device.time(kl.Device(other).zeros(1).copy)


def test_tune_finds_the_fastest_that_is_right(device):
    spin, out = device.kernel(SPIN), device.zeros(1024, "uint32")

    def prepare(steps, grid):
        out.fill(0)
        return lambda: spin(out, steps, threads=grid)

    space = {"steps": [60_000, 1, -1], "grid": [(64, 1), (1024, 1)]}
    result = kl.tune(prepare, space, check=lambda: out.numpy().all())
    assert result.best == {"steps": 1, "grid": (1024, 1)}
    assert [row.config["steps"] for row in result.rows] == [60_000, 60_000, 1, 1, -1, -1]
    assert [row.seconds is None for row in result.rows] == [True, False, True, False, True, True]
    assert "check() is false" in result.rows[0].error and "'steps' is u32" in result.rows[5].error
    table = str(result).splitlines()
    assert table[0].split()[:2] == ["grid", "steps"] and table[1].split()[:3] == [
        "(1024,",
        "1)",
        "1",
    ]
    assert sum("passed over" in line for line in table) == 4


def test_tune_raises_what_is_not_kernlets_and_when_nothing_works(device):
    with pytest.raises(KeyError):
        kl.tune(lambda a: {}[a], {"a": [1]}, device=device)
    for prepare, space, message in [
        (lambda a: device.kernel(a), {"a": ["fn", "{"]}, "every combination was passed over"),
        (lambda a: None, {"a": [1]}, "prepare returned a NoneType"),
        (lambda a: lambda: None, {"a": [1]}, "queues nothing"),
        (None, {"a": []}, "'a' has no settings"),
        (None, {"a": 3}, "dict of lists"),
    ]:
        with pytest.raises(kl.ArgumentError, match=message):
            kl.tune(prepare, space, device=device)


def test_tune_shows_progress_only_on_a_terminal():
    script = "import kernlet as kl; kl.tune(lambda n: kl.zeros(n).copy, {'n': [1, 2]})"
    command, environment = [sys.executable, "-c", script], {**os.environ, "KERNLET_DEVICE": "cpu"}
    assert subprocess.run(command, env=environment, capture_output=True, check=True).stderr == b""
    screen, terminal = os.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stderr:
        subprocess.run(command, env=environment, stderr=stderr, check=True)
        assert b"tune: 2 of 2" in shown.read(1000)

"""Recording, replaying and profiling."""

import gc
import json
import threading

import numpy as np
import pytest

import kernlet as kl
from helpers import SAXPY, run_script


@pytest.fixture
def job(device):
    return device.kernel(SAXPY), device.array([1.0, 2.0]), device.zeros(2)


def test_a_graph_runs_only_when_replayed(device, job):
    saxpy, x, y = job
    copy = device.zeros(2)
    with device.record() as graph:
        saxpy(x, y, 1, threads=2)
        copy.write(y)
        saxpy([10, 20], y, 1, threads=2)
    assert y.numpy().tolist() == [0, 0]
    for _ in range(1000):
        future = graph()
        saxpy(x, device.zeros(2), 99, threads=2)  # Its value must not replace the graph's.
    future.wait()
    assert (y.numpy().tolist(), copy.numpy().tolist()) == ([11000, 22000], [10990, 21980])


def test_a_graph_keeps_what_it_recorded(device):
    y = device.zeros(3)
    with device.record() as graph:
        device.kernel(SAXPY)(device.array([1.0, 2.0]), y[1:], 3, threads=2)
    gc.collect()
    device.trim()
    device.array([7.0, 7.0])
    graph()
    del graph
    assert y.numpy().tolist() == [0, 3, 6]


@pytest.mark.without_debug
def test_buffers_change_values_and_counts_between_replays(device, job):
    saxpy, x, y = job
    a, groups = device.zeros(1), device.zeros(3, np.uint32)
    with device.record() as graph:
        saxpy(x, y, a, groups=groups)
    for value, count in ((1, 1), (10, 0), (100, 1)):
        a.write([value])
        groups.write([count, 1, 1])
        graph()
    assert y.numpy().tolist() == [101, 202]


def test_a_graph_sees_wrapped_memory_as_it_is_at_each_replay(device, job):
    saxpy, x, _ = job
    host = np.zeros(2, np.float32)
    with device.record() as graph:
        saxpy(x, device.wrap(host), 1, threads=2)
    host[:] = 10
    graph().wait()
    assert host.tolist() == [11, 12]


def test_a_replay_may_be_recorded(device, job):
    saxpy, x, y = job
    with device.record() as inner:
        saxpy(x, y, 1, threads=2)
    with device.record() as outer:
        inner()
        inner()
    with device.record() as empty:
        pass
    del inner
    outer()
    empty().wait()
    assert y.numpy().tolist() == [2, 4]


def test_a_graph_does_not_keep_those_that_it_replayed(device):
    script = """
        import psutil
        def resident():
            return psutil.Process().memory_info().rss
        y = kl.zeros(1)
        with y.device.record() as graph:
            kl.kernel(SAXPY)(kl.array([1.0]), y, 1, threads=1)
        before = resident()
        for _ in range(2000):
            with y.device.record() as outer:
                graph()
            graph = outer
        assert resident() - before < 30 << 20
        graph()
        assert y.numpy() == 1
    """
    run_script(device, script)


def test_other_threads_are_not_recorded(device, job):
    saxpy, x, y = job
    with device.record() as graph:
        thread = threading.Thread(target=lambda: saxpy(x, y, 1, threads=2).wait())
        thread.start()
        thread.join()
    graph()
    assert y.numpy().tolist() == [1, 2]


@pytest.mark.parametrize(
    "action",
    [
        lambda device, saxpy, x, y: y.numpy(),
        lambda device, saxpy, x, y: y.read(),
        lambda device, saxpy, x, y: y.write([1, 2]),
        lambda device, saxpy, x, y: device.wait(),
        lambda device, saxpy, x, y: saxpy(x, y, 1, threads=2).wait(),
        lambda device, saxpy, x, y: saxpy(np.ones(2, np.float32), y, 1, threads=2),
        lambda device, saxpy, x, y: device.record().__enter__(),
    ],
)
def test_what_cannot_be_recorded_is_refused(device, job, action):
    with pytest.raises(kl.ArgumentError, match="record"), device.record() as graph:
        action(device, *job)
    with pytest.raises(kl.ArgumentError, match="ended in an error"):
        graph()
    assert job[2].numpy().tolist() == [0, 0]


def test_a_profile_names_each_launch_and_copy(device, job, tmp_path):
    saxpy, x, y = job
    labelled = device.kernel(SAXPY, label='the "other"')
    with device.record() as graph:
        labelled(x, y, 1, threads=2)
    device.wait()
    with device.profile() as profile:
        saxpy(x, y, 1, threads=2)
        graph()
        x.write(y)
    saxpy(x, y, 1, threads=2)
    assert y.numpy().tolist() == [4, 8]

    names = ["saxpy", 'the "other"', "copy"]
    assert [entry.name for entry in profile.entries] == names
    starts = [entry.start for entry in profile.entries]
    assert starts == sorted(starts) and all(entry.seconds >= 0 for entry in profile.entries)
    assert all(name in str(profile) for name in names)
    profile.save(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events if event["ph"] == "X"] == names


def test_a_profile_refuses_misuse(device, tmp_path):
    with device.profile() as profile:
        with pytest.raises(kl.ArgumentError, match="ended"):
            _ = profile.entries
        with pytest.raises(kl.ArgumentError, match="already"), device.profile():
            pass
    assert profile.entries == []
    with pytest.raises(kl.ArgumentError, match="Cannot write"):
        profile.save(tmp_path / "missing" / "trace.json")

"""Memory over time, exit, fork, threads, and machines that lack a driver or a compiler."""

import gc
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kernlet as kl
from helpers import SAXPY, run_python, run_script
from slow_work import SlowWork

MIB = 1 << 20

MEASURE = """
import psutil
def resident():
    return psutil.Process().memory_info().rss
dev, saxpy = kl.Device(), kl.kernel(SAXPY)
x, y = kl.array(np.ones(64, np.float32)), kl.zeros(64)
def step(): {step}
step()
dev.wait()
before = resident()
for _ in range({count}):
    step()
print(resident() - before, y.numpy()[0])
"""


@pytest.mark.parametrize(
    ("step", "count", "adds"),
    [
        ("saxpy(x, y, 1, threads=64)", 100_000, 1),
        ("dev.zeros(1024)", 100_000, 0),
        ("saxpy(dev.array(np.ones(2048, np.float32)), y, 1, threads=64)", 10_000, 1),
        ("saxpy(dev.wrap(np.ones(2048, np.float32)), y, 1, threads=64)", 10_000, 1),
        ("x.read(); x.write(np.ones(64, np.float32))", 10_000, 0),
    ],
    ids=["launches", "allocations", "uploads", "wraps", "reads_and_writes"],
)
def test_memory_stays_level_with_no_wait(device, step, count, adds, record_property):
    growth, total = run_script(device, MEASURE.format(step=step, count=count)).split()
    record_property("growth_mib", round(int(growth) / MIB, 1))
    assert int(growth) < 64 * MIB
    assert float(total) == adds * (count + 1)


def test_work_completes_when_all_that_it_uses_is_dropped(device):
    y = device.zeros(1000)
    SlowWork(device).start(0.05)
    device.kernel(SAXPY)(device.array(np.arange(1000, dtype=np.float32)), y, 2, threads=1000)
    device.kernel(SAXPY)(device.wrap(np.ones(1000, np.float32)), y, 3, threads=1000)
    with device.record() as graph:
        device.kernel(SAXPY)(device.array(np.ones(1000, np.float32)), y, 4, threads=1000)
    graph()
    result = y.read()
    del graph, y
    # These take the memory that was just given up.
    litter = [(device.array(np.full(1000, -1, np.float32)), np.full(1000, -1.0)) for _ in range(8)]
    np.testing.assert_array_equal(result.wait(), 2 * np.arange(1000) + 7)
    assert all((buffer.numpy() == -1).all() for buffer, _ in litter)


@pytest.mark.parametrize("allocator", ["empty", "zeros", "shared"])
def test_an_allocation_larger_than_the_device_fails_alone(device, allocator):
    kept = device.array([1, 2, 3])
    gc.collect()
    device.trim()
    in_use = device.memory().in_use
    size = device.limits["memory_size"] + 1
    with pytest.raises(kl.OutOfMemoryError, match=rf"{size} bytes.* {in_use} "):
        getattr(device, allocator)(size, np.uint8)
    assert device.memory().in_use == in_use
    assert device.zeros(3).numpy().tolist() == [0, 0, 0]
    assert kept.numpy().tolist() == [1, 2, 3]


LIVE_OBJECTS = """
import itertools, sys, threading, time
dev, saxpy = kl.Device(), kl.kernel(SAXPY)
x, y = dev.wrap(np.ones(4096, np.float32)), dev.shared(4096)
view, texture = np.asarray(y), dev.texture(np.zeros((4, 4), np.float32))
with dev.record() as graph:
    saxpy(x, y, 1, threads=len(y))

def keep_doing(action):
    started = threading.Event()
    def loop():
        for count in itertools.count():
            action(count)
            started.set()
    threading.Thread(target=loop, daemon=True).start()
    started.wait()
"""

ENDINGS = {
    "queued_work": "futures = [graph() for _ in range(100)] + [y.read()]",
    "pending_callbacks": "[graph().add_done_callback(lambda _: y.numpy()) for _ in range(100)]",
    "open_blocks": "dev.profile().__enter__(); graph(); dev.record().__enter__(); graph()",
    "late_use": "import atexit; atexit.register(lambda: graph().wait()); graph(); sys.exit(0)",
    "daemons_at_work": """
keep_doing(lambda _: graph())
keep_doing(lambda _: graph().wait())
keep_doing(lambda _: dev.array(np.ones(1 << 20, np.float32)).numpy())""",
    "daemons_in_python": """
keep_doing(lambda _: dev.array([1.0] * 100))
keep_doing(lambda _: saxpy(range(100), y, 1, threads=0))
keep_doing(lambda _: repr(saxpy))""",
    "daemons_compiling": """
keep_doing(lambda _: kl.entries(SAXPY, defines={"A": 1}))
keep_doing(lambda n: dev.kernel(SAXPY.replace("+=", f"+= {n}.0 +"))(x, y, 1, threads=1))""",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_exit_is_clean(device, ending, tmp_path):
    cache = {"KERNLET_CACHE_BYTES": "0"} if ending == "daemons_compiling" else {}
    assert run_script(device, LIVE_OBJECTS + ENDINGS[ending], TMPDIR=str(tmp_path), **cache) == ""
    assert not list(tmp_path.glob("kernlet*"))


def test_exit_lets_queued_work_finish(device, tmp_path):
    path = tmp_path / "result"
    script = f"""
        y = kl.Device().wrap(np.memmap({str(path)!r}, np.float32, "w+", shape=1024))
        x, saxpy = kl.array(np.ones(1024, np.float32)), kl.kernel(SAXPY)
        for _ in range(200):
            saxpy(x, y, 1, threads=1024)
    """
    run_script(device, script)
    np.testing.assert_array_equal(np.fromfile(path, np.float32), np.full(1024, 200))


def test_exit_says_when_it_cannot_wait_for_queued_work():
    script = """
        import kernlet as kl
        count = kl.zeros(2, "uint32")
        kl.kernel('''@group(0) @binding(0) var<storage, read_write> n: array<atomic<u32>>;
            @compute @workgroup_size(1) fn main() { while atomicLoad(&n[0]) == 0 {} }
        ''')(count, threads=1)
    """
    result = run_python(kl.Device("cpu"), "-c", textwrap.dedent(script))
    assert result.returncode == 0
    assert result.stderr.count("unfinished work on cpu, whose results are lost") == 1


def test_buffers_on_cpu_fit_the_machine_together():
    device = kl.Device("cpu")
    size = device.limits["memory_size"] * 2 // 5
    kept = [device.empty(size, np.uint8) for _ in range(2)]
    with pytest.raises(kl.OutOfMemoryError, match=f"{size} bytes"):
        device.empty(size, np.uint8)
    kept.pop()
    assert len(device.empty(size, np.uint8)) == size
    kept.clear()
    device.trim()


def test_a_forked_child_is_refused_at_once_and_keeps_its_arrays(device):
    script = """
        import os, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, about fork and threads.
        dev, saxpy = kl.Device(), kl.kernel(SAXPY)
        x, y = kl.array(np.ones(1 << 20, np.float32)), kl.zeros(1 << 20)
        wrapped = dev.wrap(np.ones(5000, np.float32))
        texture = dev.texture(np.zeros((4, 4), np.float32))
        copies = [x.numpy(), x[:5].numpy(), x.read().wait(), x[:5].read().wait()]
        with dev.record() as graph:
            saxpy(x, y, 1, threads=len(y))
        future = graph()
        uses = [
            "kl.Device()", "kl.devices()", "dev.wait()", "dev.trim()", "dev.memory()",
            "dev.zeros(1)", "dev.shared(1)", "dev.array([1])", "dev.wrap(np.ones(1))",
            "dev.kernel(SAXPY)", "dev.texture(np.zeros((4, 4), np.float32))", "texture.numpy()",
            "saxpy(x, y, 1, threads=1)", "saxpy(x, y, 1, threads=0)", "graph()",
            "x.numpy()", "x[:1].numpy()", "x.read()", "x[:1].write([1.0])", "y.write(x)",
            "future.wait()", "future.done()", "future.add_done_callback(print)",
            "dev.record().__enter__()", "dev.profile().__enter__()",
        ]
        if os.fork() == 0:
            for use in uses:
                try:
                    eval(use)
                except kl.DeviceError as error:
                    assert "spawn" in str(error), use
                else:
                    raise AssertionError(use)
            assert all((copy == 1).all() for copy in copies)
            del x, y, wrapped, texture, copies, graph, future, saxpy
            sys.exit(0)
        assert os.wait()[1] == 0
        graph()
        assert (y.numpy() == 2).all()
    """
    run_script(device, script, timeout=60)


def test_a_child_forked_before_any_device_is_open_may_open_one(device):
    script = """
        import os
        child = os.fork()
        assert kl.array([1, 2]).numpy().tolist() == [1, 2]
        assert child == 0 or os.wait()[1] == 0
    """
    run_script(device, script)


def test_eight_threads_share_a_device_and_a_kernel(device):
    saxpy = device.kernel(SAXPY)
    ones, common = device.array(np.ones(300, np.float32)), device.zeros(300)

    def work(seed):
        x = np.arange(300, dtype=np.float32) + seed
        y = device.zeros(300)
        with device.record() as graph:
            saxpy(ones, common, 1, threads=300)
        for turn in range(1, 51):
            saxpy(device.array(x), y, seed, threads=300)
            graph()
            result = y.read().wait() if turn % 2 else y.numpy()
            np.testing.assert_array_equal(result, turn * seed * x)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))
    np.testing.assert_array_equal(common.numpy(), np.full(300, 8 * 50))


def test_threads_that_open_a_device_together_get_the_same_one(device):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        opened = list(ThreadPoolExecutor(8).map(lambda _: kl.Device(), range(8)))
        assert all(one is opened[0] for one in opened)
    """
    run_script(device, script)


NO_DRIVER = {
    "CUDA_VISIBLE_DEVICES": "",
    "VK_DRIVER_FILES": "/nonexistent.json",
    "VK_ICD_FILENAMES": "/nonexistent.json",
    "VK_INSTANCE_LAYERS": "",
    "LD_LIBRARY_PATH": "",
}


def test_with_no_driver_work_runs_on_cpu():
    script = """
        y = kl.zeros(2)
        kl.kernel(SAXPY)(kl.array([1.0, 2.0]), y, 3, threads=2)
        print(kl.devices(), y.device.id, y.numpy().tolist())
    """
    assert run_script(None, script, **NO_DRIVER) == "['cpu'] cpu [3.0, 6.0]\n"


def test_with_no_compiler_either_buffers_work_and_a_compile_says_why_not(tmp_path):
    script = """
        assert kl.devices() == ["cpu"]
        assert kl.zeros(1).numpy().tolist() == [0]
        try:
            kl.kernel(SAXPY)
        except kl.DeviceError as error:
            print(error)
    """
    missing = {"KERNLET_CLANG": str(tmp_path / "gone"), "KERNLET_CACHE_BYTES": "0"}
    message = run_script(None, script, PATH=str(tmp_path), **missing, **NO_DRIVER)
    assert "clang of version 18 or later" in message

"""`await` shares its event loop, and waiting costs no processor time."""

import asyncio
import time

import numpy as np
import pytest

from helpers import SAXPY

# Mesa's software driver stops a loop after 65,535 rounds, so the work is spread over threads.
CHURN = """
@group(0) @binding(0) var<storage, read_write> states: array<u32>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var state = id.x;
    for (var i = 0; i < 30000; i++) { state = (state ^ (state >> 13)) * 747796405 + 1; }
    states[id.x % 64] = state;
}
"""


@pytest.fixture
def long_launch(device):
    """Queues one launch that keeps the device busy for about half a second."""
    churn, states = device.kernel(CHURN), device.zeros(64, np.uint32)
    churn(states, groups=1).wait()
    groups, seconds = 1, 0
    while seconds < 0.02:
        groups *= 2
        with device.profile() as profile:
            for _ in range(4):
                churn(states, groups=groups)
        # The least of several, since other processes may hold the device for a while.
        seconds = min(entry.seconds for entry in profile.entries)
    yield lambda: churn(states, groups=int(groups * 0.5 / seconds) + 1)
    device.wait()


def test_1000_concurrent_awaits_finish_while_a_heartbeat_runs(device, long_launch):
    saxpy, one, total = device.kernel(SAXPY), device.array([1.0]), device.zeros(1)
    waiting, beats = 0, []

    async def heartbeat():
        while True:
            beats.append(waiting)
            await asyncio.sleep(0.001)

    async def wait_for(future):
        nonlocal waiting
        waiting += 1
        value = await future
        waiting -= 1
        return value

    async def count(number):
        saxpy(one, total, 1, threads=1)
        assert (await total.read())[0] == number

    async def main():
        beating = asyncio.create_task(heartbeat())
        launch = long_launch()
        await asyncio.gather(*(wait_for(launch) for _ in range(1000)))
        await asyncio.gather(*(count(number + 1) for number in range(1000)))
        beating.cancel()

    asyncio.run(main())
    assert beats.count(1000) >= 2
    assert total.numpy()[0] == 1000


def test_an_idle_await_never_wakes_the_loop(long_launch):
    class CountingLoop(asyncio.SelectorEventLoop):
        turns = 0

        def _run_once(self):
            self.turns += 1
            super()._run_once()

    async def main():
        launch = long_launch()
        assert not launch.done()
        await launch

    loop = CountingLoop()
    loop.run_until_complete(main())
    loop.close()
    assert loop.turns < 10


@pytest.mark.parametrize("how", ["await", "wait"])
def test_an_idle_wait_uses_no_cpu(device, long_launch, how):
    async def wait_async(launch):
        await launch

    # Where the host's cores are the device, only the waiting thread can be idle.
    on_host = device.backend == "cpu" or "llvmpipe" in device.name
    clock = time.thread_time if on_host else time.process_time
    launch = long_launch()
    start, used = time.monotonic(), clock()
    asyncio.run(wait_async(launch)) if how == "await" else launch.wait()
    assert clock() - used < 0.25 * (time.monotonic() - start)


def test_a_cancelled_or_timed_out_await_leaves_the_work_and_other_waiters_alone(
    device, long_launch
):
    async def main():
        launch = long_launch()
        patient, cancelled = asyncio.ensure_future(launch), asyncio.ensure_future(launch)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(launch, 0.001)
        cancelled.cancel()
        assert not launch.done()
        assert await patient is None
        assert cancelled.cancelled()
        return await device.array([5]).read()

    assert asyncio.run(main()).tolist() == [5]


def test_loops_on_several_threads_await_one_device(device):
    saxpy, one = device.kernel(SAXPY), device.array(np.ones(4096, np.float32))

    async def add_up(step):
        total = device.zeros(4096)
        for _ in range(50):
            await saxpy(one, total, step, threads=4096)
        return (await total.read())[-1]

    async def main():
        return await asyncio.gather(*(asyncio.to_thread(asyncio.run, add_up(n)) for n in range(4)))

    assert asyncio.run(main()) == [0, 50, 100, 150]

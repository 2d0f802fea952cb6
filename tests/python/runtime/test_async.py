"""`await` shares its event loop, and waiting costs no processor time."""

import asyncio
import time

import numpy as np
import pytest

from helpers import SAXPY
from slow_work import SlowWork


def holds_for_long_work(device, check):
    """Lengthens the work until `check(start)` holds, so that a busy machine fails nothing."""
    work = SlowWork(device)
    return any(check(lambda s=seconds: work.start(s)) for seconds in (0.4, 1.5, 5, 15, 45))


def test_1000_concurrent_awaits_finish_while_a_heartbeat_runs(device):
    async def beats_while_all_wait(start):
        waiting = finished = beats = 0

        async def heartbeat():
            nonlocal beats
            while True:
                beats += waiting == 1000 and finished == 0
                await asyncio.sleep(0.001)

        async def wait_for(future):
            nonlocal waiting, finished
            waiting += 1
            await future
            finished += 1

        beating, launch = asyncio.create_task(heartbeat()), start()
        await asyncio.gather(*(wait_for(launch) for _ in range(1000)))
        beating.cancel()
        assert finished == 1000
        return beats

    assert holds_for_long_work(device, lambda start: asyncio.run(beats_while_all_wait(start)) >= 3)


def test_1000_concurrent_tasks_each_await_their_own_result(device):
    saxpy, one, total = device.kernel(SAXPY), device.array([1.0]), device.zeros(1)

    async def count():
        saxpy(one, total, 1, threads=1)
        return (await total.read())[0]

    async def main():
        return await asyncio.gather(*(count() for _ in range(1000)))

    assert asyncio.run(main()) == list(range(1, 1001))


def test_an_idle_await_never_wakes_the_loop(device):
    class CountingLoop(asyncio.SelectorEventLoop):
        turns = 0

        def _run_once(self):
            self.turns += 1
            super()._run_once()

    async def had_to_wait(launch):
        pending = not launch.done()
        await launch
        return pending

    def waited(start):
        loop = CountingLoop()
        pending = loop.run_until_complete(had_to_wait(start()))
        loop.close()
        assert loop.turns < 10
        return pending

    assert holds_for_long_work(device, waited)


@pytest.mark.parametrize("how", ["await", "wait"])
def test_an_idle_wait_uses_no_cpu(device, how):
    async def awaited(launch):
        await launch

    # Where the host's cores are the device, only the waiting thread can be idle.
    on_host = device.backend == "cpu" or "llvmpipe" in device.name
    clock = time.thread_time if on_host else time.process_time

    def idle(start):
        launch = start()
        began, used = time.monotonic(), clock()
        asyncio.run(awaited(launch)) if how == "await" else launch.wait()
        return clock() - used < 0.1 * (time.monotonic() - began)

    assert holds_for_long_work(device, idle)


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

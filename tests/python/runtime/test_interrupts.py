"""Ctrl-C, timeouts and cancelled tasks end a wait, and leave the work and the device whole."""

import asyncio
import contextlib
import os
import signal
import threading
from textwrap import dedent

import numpy as np
import pytest

from helpers import ROOT, run_script
from slow_work import SlowWork


def assert_returns_early(device, interrupted_wait):
    """Lengthens the work until it outlasts the wait, so that a busy machine fails nothing."""
    work = SlowWork(device)
    for seconds in (0.2, 0.5, 1.5, 5, 15):
        future = work.start(seconds)
        was_interrupted = interrupted_wait(future, work.finished)
        early = was_interrupted and not future.done()
        assert work.finished.numpy()[0] == work.threads
        if early:
            return
    pytest.fail("the wait lasted as long as the work")


@pytest.fixture
def ctrl_c():
    # A process that a shell starts in the background ignores the signal.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    if os.name == "nt":
        # There the console runs the handler on a thread of its own.
        yield lambda: signal.raise_signal(signal.SIGINT)
    else:
        yield lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


async def awaited(future):
    return await future


def fill_the_queue(_, buffer):
    spare = buffer.device.zeros(1, np.uint32)
    for _ in range(20_000):
        spare.write(buffer)


WAITS = {
    "future": lambda future, _: future.wait(),
    "device": lambda _, buffer: buffer.device.wait(),
    "numpy": lambda _, buffer: buffer.numpy(),
    "await": lambda future, _: asyncio.run(awaited(future)),
    "full_queue": fill_the_queue,
}


@pytest.mark.parametrize("wait", WAITS)
def test_ctrl_c_ends_a_wait(device, ctrl_c, wait):
    def interrupted(future, buffer):
        timer = threading.Timer(0.03, ctrl_c)
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            WAITS[wait](future, buffer)
            timer.join()
        return True

    assert_returns_early(device, interrupted)


def test_ctrl_c_leaves_no_write_half_done(device, ctrl_c):
    ones = np.ones(16 << 20, np.uint32)
    target = device.empty(ones.shape, np.uint32)

    def interrupted(*_):
        target.fill(0)
        timer = threading.Timer(0.03, ctrl_c)
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            target.write(ones)
            timer.join()
        return True

    assert_returns_early(device, interrupted)
    assert target.numpy().sum() in (0, len(ones))


def test_ctrl_c_loses_no_write_to_memory_that_is_mirrored(device):
    """Each back end is made to mirror in its own way. cpu never does."""
    script = """
        import signal, threading
        from slow_work import SlowWork
        device, host = kl.Device(), np.zeros(1024, np.uint32)
        whole, work = device.wrap(host), SlowWork(device)
        work.finished = device.wrap(host[:1])
        signal.signal(signal.SIGINT, signal.default_int_handler)
        timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
        try:
            timer.start()
            work.start(0.6)
            timer.join()
        except KeyboardInterrupt:
            device.wait()
            print(host[0] == work.threads)
    """
    script = f"import sys; sys.path.append({str(ROOT / 'tests/python/support')!r})" + dedent(script)
    without = "VK_EXT_external_memory_host,VK_KHR_cooperative_matrix"
    assert run_script(device, script, KERNLET_VULKAN_DISABLE=without) == "True\n"


def test_a_timeout_ends_a_wait(device):
    def timed_out(future, buffer):
        raised = 0
        for pending, timeout in ((future, 0), (future, -1), (buffer.read(), 0.01)):
            try:
                pending.wait(timeout)
            except TimeoutError:
                raised += 1
        return raised == 3

    assert_returns_early(device, timed_out)


def test_a_cancelled_task_ends_its_wait_and_no_other(device, caplog):
    async def cancel_one_of_two(future, buffer):
        cancelled = asyncio.create_task(awaited(future))
        other = asyncio.create_task(awaited(buffer.read()))
        await asyncio.sleep(0)
        cancelled.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await cancelled
        early = cancelled.cancelled() and not future.done()
        return early, (await other)[0]

    work = SlowWork(device)
    for seconds in (0.1, 0.5, 2, 8):
        early, finished = asyncio.run(cancel_one_of_two(work.start(seconds), work.finished))
        assert finished == work.threads
        if early:
            break
    assert early
    assert not caplog.records


def test_a_loop_may_close_before_the_work_that_it_awaited(device):
    def timed_out(future, _):
        try:
            asyncio.run(asyncio.wait_for(awaited(future), 0.01))
        except asyncio.TimeoutError:
            return True
        return False

    assert_returns_early(device, timed_out)

"""Command queues and command buffers."""

from __future__ import annotations

import collections
import logging
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import kernlet as kl

from . import _constants as c
from ._encoders import MTLBlitCommandEncoder, MTLCommandEncoder, MTLComputeCommandEncoder
from ._foundation import DeviceObject, NSError

if TYPE_CHECKING:
    from ._device import MTLDevice

__all__ = ["MTLCommandBuffer", "MTLCommandQueue"]

Encoder = TypeVar("Encoder", bound=MTLCommandEncoder)
Handler: TypeAlias = Callable[["MTLCommandBuffer"], object]

_log = logging.getLogger("kernlet")
_ERROR_CODES: dict[type, int] = {
    kl.ArgumentError: c.MTLCommandBufferErrorInvalidResource,
    kl.KernelError: c.MTLCommandBufferErrorPageFault,
    kl.OutOfMemoryError: c.MTLCommandBufferErrorOutOfMemory,
}


class MTLCommandQueue(DeviceObject):
    """Starts its command buffers, and calls their handlers, in the order they were enqueued."""

    def __init__(self, device: MTLDevice) -> None:
        super().__init__(device)
        self._enqueued: collections.deque[MTLCommandBuffer] = collections.deque()
        self._running: collections.deque[MTLCommandBuffer] = collections.deque()
        # Two locks, so that a slow handler does not hold up a commit. Handlers may commit and wait.
        self._starting, self._finishing = threading.RLock(), threading.RLock()
        # Reading it gives a future of all work so far, whatever kind came last.
        self._nothing = device.device.empty(0)

    def commandBuffer(self) -> MTLCommandBuffer:
        return MTLCommandBuffer(self)

    commandBufferWithUnretainedReferences = commandBuffer

    def _start_committed(self) -> None:
        started = []
        with self._starting:
            while self._enqueued and self._enqueued[0]._status == c.MTLCommandBufferStatusCommitted:
                commands = self._enqueued.popleft()
                commands._start()
                started.append(commands)
        for commands in started:
            commands._call(commands._scheduled_handlers)
            commands._watch()

    def _finish_through(self, last: MTLCommandBuffer) -> None:
        with self._finishing:
            while last._running:
                commands = self._running.popleft()
                commands._running = False
                commands._settle()
                commands._call(commands._scheduled_handlers)
                commands._call(commands._completed_handlers)


class MTLCommandBuffer(DeviceObject):
    def __init__(self, queue: MTLCommandQueue) -> None:
        super().__init__(queue.device())
        self._queue = queue
        self._calls: list[Callable[[], object]] = []
        self._encoding = self._running = False
        self._status = c.MTLCommandBufferStatusNotEnqueued
        self._error: NSError | None = None
        self._future: kl.Future[Any] | None = None
        self._started = threading.Event()
        self._settling = threading.Lock()
        self._scheduled_handlers: collections.deque[Handler] = collections.deque()
        self._completed_handlers: collections.deque[Handler] = collections.deque()
        self._start_time = self._end_time = 0.0

    def commandQueue(self) -> MTLCommandQueue:
        return self._queue

    def computeCommandEncoder(self) -> MTLComputeCommandEncoder:
        return self._encoder(MTLComputeCommandEncoder)

    def computeCommandEncoderWithDispatchType_(self, kind: int) -> MTLComputeCommandEncoder:
        return self.computeCommandEncoder()

    def blitCommandEncoder(self) -> MTLBlitCommandEncoder:
        return self._encoder(MTLBlitCommandEncoder)

    def addScheduledHandler_(self, handler: Handler) -> None:
        self._require_uncommitted("add a handler")
        self._scheduled_handlers.append(handler)

    def addCompletedHandler_(self, handler: Handler) -> None:
        self._require_uncommitted("add a handler")
        self._completed_handlers.append(handler)

    def enqueue(self) -> None:
        if self._status == c.MTLCommandBufferStatusNotEnqueued:
            self._status = c.MTLCommandBufferStatusEnqueued
            self._queue._enqueued.append(self)

    def commit(self) -> None:
        self._require_idle("commit")
        self.enqueue()
        self._status = c.MTLCommandBufferStatusCommitted
        self._queue._start_committed()

    def waitUntilScheduled(self) -> None:
        if self._status < c.MTLCommandBufferStatusCommitted:
            raise kl.ArgumentError("This wait would never end. Call commit() first.")
        self._started.wait()

    def waitUntilCompleted(self) -> None:
        """Returns when the work is done and the handlers have run."""
        self.waitUntilScheduled()
        self._settle()
        self._queue._finish_through(self)

    def status(self) -> int:
        if self._status == c.MTLCommandBufferStatusScheduled and self._is_done():
            self._settle()
        return self._status

    def error(self) -> NSError | None:
        self.status()
        return self._error

    def GPUStartTime(self) -> float:
        """When the work was handed to the device, by the host's clock."""
        return self._start_time

    def GPUEndTime(self) -> float:
        """When the host saw it end."""
        self.status()
        return self._end_time

    kernelStartTime, kernelEndTime = GPUStartTime, GPUEndTime

    def _encoder(self, kind: type[Encoder]) -> Encoder:
        self._require_idle("make an encoder")
        self._encoding = True
        return kind(self)

    def _require_uncommitted(self, action: str) -> None:
        if self._status >= c.MTLCommandBufferStatusCommitted:
            raise kl.ArgumentError(
                f"Cannot {action}: the command buffer is committed. Ask the queue for a new one."
            )

    def _require_idle(self, action: str) -> None:
        self._require_uncommitted(action)
        if self._encoding:
            raise kl.ArgumentError(f"Cannot {action} while an encoder is open. Call endEncoding().")

    def _start(self) -> None:
        calls, self._calls = self._calls, []
        self._start_time = time.monotonic()
        try:
            try:
                for call in calls:
                    call()
            finally:
                self._future = self._queue._nothing.read()
        except kl.Error as error:
            self._fail(error)
        except BaseException as error:  # Such as Ctrl-C. The rest of the work will never run.
            self._fail(error)
            raise
        finally:
            self._running = True
            self._queue._running.append(self)
            self._status = c.MTLCommandBufferStatusScheduled
            self._started.set()

    def _watch(self) -> None:
        if self._future is None:
            self._queue._finish_through(self)
        else:
            self._future.add_done_callback(lambda _: self._queue._finish_through(self))

    def _is_done(self) -> bool:
        return self._future is None or self._future.done()

    def _settle(self) -> None:
        """Waits for the work, and sets the last status. Only one waiter sees a KernelError."""
        with self._settling:
            if self._status != c.MTLCommandBufferStatusScheduled:
                return
            try:
                if self._future is not None:
                    self._future.wait()
            except kl.Error as error:
                self._fail(error)
            self._end_time = time.monotonic()
            self._status = (
                c.MTLCommandBufferStatusError if self._error else c.MTLCommandBufferStatusCompleted
            )

    def _fail(self, error: BaseException) -> None:
        if self._error is None:
            code = _ERROR_CODES.get(type(error), c.MTLCommandBufferErrorInternal)
            self._error = NSError(c.MTLCommandBufferErrorDomain, code, error)
            # Few programs read error(), and the others would go on with unwritten buffers.
            _log.error("A command buffer failed: %s", error)

    def _call(self, handlers: collections.deque[Handler]) -> None:
        while True:
            try:
                handler = handlers.popleft()
            except IndexError:
                return
            try:
                handler(self)
            except Exception:
                _log.exception("A command buffer's handler raised")

"""`await` and done callbacks. Both wake on an event, never on a timer."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import itertools
import logging
import threading
import weakref
from collections.abc import Callable, Generator
from typing import Any, TypeVar

from ._core import Future, Mailbox

T = TypeVar("T")


class _Dispatcher:
    """Calls a function for each future that has finished, whenever `deliver` runs."""

    def __init__(self) -> None:
        self.mailbox = Mailbox()
        self._tokens = itertools.count()
        self._pending: dict[int, Callable[[], object]] = {}

    def watch(self, future: Future[Any], function: Callable[[], object]) -> None:
        token = next(self._tokens)
        self._pending[token] = function
        self.mailbox.watch(future, token)

    def deliver(self) -> None:
        for token in self.mailbox.take():
            try:
                self._pending.pop(token)()
            except Exception:
                logging.getLogger("kernlet").exception("A done callback raised")


class _LoopDispatcher(_Dispatcher):
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__()
        # Holding the loop keeps its id, the key in _of_loop, from passing to another.
        self._loop = loop
        loop.add_reader(self.mailbox.fileno(), self.deliver)


# Each loop owns its dispatcher, through the reader.
_of_loop: weakref.WeakValueDictionary[int, _Dispatcher] = weakref.WeakValueDictionary()


@functools.cache
def _background(name: str) -> _Dispatcher:
    dispatcher = _Dispatcher()

    def serve() -> None:
        while True:
            dispatcher.mailbox.wait()
            dispatcher.deliver()

    threading.Thread(target=serve, name=f"kernlet {name}", daemon=True).start()
    return dispatcher


def _call_in_loop(
    loop: asyncio.AbstractEventLoop, future: Future[Any], function: Callable[[], object]
) -> None:
    if Mailbox.has_descriptor:
        dispatcher = _of_loop.get(id(loop))
        if dispatcher is None:
            dispatcher = _of_loop[id(loop)] = _LoopDispatcher(loop)
        dispatcher.watch(future, function)
        return

    def relay() -> None:
        # The loop may have closed.
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(function)

    # Not on the thread of the done callbacks, which may be slow.
    _background("wake-ups").watch(future, relay)


def wait_async(future: Future[T]) -> Generator[Any, None, T]:
    if not future.done():
        loop = asyncio.get_running_loop()
        finished = loop.create_future()

        def wake() -> None:
            if not finished.cancelled():
                finished.set_result(None)

        _call_in_loop(loop, future, wake)
        yield from finished
    return future.wait()


def call_when_done(future: Future[T], function: Callable[[Future[T]], object]) -> None:
    if future.done():
        function(future)
    else:
        _background("callbacks").watch(future, functools.partial(function, future))

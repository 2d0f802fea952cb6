"""`await` and done callbacks. Both wake through a file descriptor, never on a timer."""

from __future__ import annotations

import asyncio
import functools
import itertools
import logging
import selectors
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


# Each loop owns its dispatcher, through the reader.
_of_loop: weakref.WeakValueDictionary[int, _Dispatcher] = weakref.WeakValueDictionary()


def wait_async(future: Future[T]) -> Generator[Any, None, T]:
    if not future.done():
        loop = asyncio.get_running_loop()
        finished = loop.create_future()

        def wake() -> None:
            if not finished.cancelled():
                finished.set_result(None)

        _dispatcher_of(loop).watch(future, wake)
        yield from finished
    return future.wait()


class _LoopDispatcher(_Dispatcher):
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__()
        # Holding the loop keeps its id, the key in _of_loop, from passing to another.
        self._loop = loop
        loop.add_reader(self.mailbox.fileno(), self.deliver)


def _dispatcher_of(loop: asyncio.AbstractEventLoop) -> _Dispatcher:
    dispatcher = _of_loop.get(id(loop))
    if dispatcher is None:
        dispatcher = _of_loop[id(loop)] = _LoopDispatcher(loop)
    return dispatcher


@functools.cache
def _background() -> _Dispatcher:
    dispatcher = _Dispatcher()
    selector = selectors.DefaultSelector()
    selector.register(dispatcher.mailbox.fileno(), selectors.EVENT_READ)

    def serve() -> None:
        while True:
            selector.select()
            dispatcher.deliver()

    threading.Thread(target=serve, name="kernlet callbacks", daemon=True).start()
    return dispatcher


def call_when_done(future: Future[T], function: Callable[[Future[T]], object]) -> None:
    if future.done():
        function(future)
    else:
        _background().watch(future, functools.partial(function, future))

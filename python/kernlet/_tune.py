"""`kernlet.tune`. The C++ library does the work; here settings may be any Python objects."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _core
from ._errors import ArgumentError


@dataclasses.dataclass(frozen=True)
class TuningRow:
    """One combination."""

    config: dict[str, Any]
    seconds: float | None
    """As `Device.time` gives them, or None if it was passed over."""
    error: str
    """Why it was passed over, or ""."""


@dataclasses.dataclass(frozen=True, repr=False)
class Tuning:
    """What `tune` found. It prints as a table, fastest first."""

    best: dict[str, Any]
    rows: list[TuningRow]
    """In the order tried, in which the last name changes fastest."""
    _table: str

    def __repr__(self) -> str:
        return self._table


def tune(
    prepare: Callable[..., Callable[[], object]],
    space: Mapping[str, Iterable[Any]],
    *,
    check: Callable[[], object] | None = None,
    device: _core.Device | None = None,
) -> Tuning:
    """Time the work that `prepare(**config)` returns, for each combination of `space`.

    One that raises a `kernlet.Error`, or after whose first run `check()` is false, is listed and
    passed over. Without `device`, the device on which the work is queued is timed.
    """
    if not isinstance(space, Mapping) or not all(
        isinstance(name, str) and isinstance(values, Iterable) and not isinstance(values, str)
        for name, values in space.items()
    ):
        raise ArgumentError(
            f"tune: space is {space!r}.\nPass a dict of lists, such as {{'TILE': [8, 16]}}."
        )
    if not (device is None or isinstance(device, _core.Device)):
        raise ArgumentError(f"tune: device is {device!r}.\nPass a kernlet.Device.")
    lists = {name: list(values) for name, values in space.items()}
    configs = [dict(zip(lists, row, strict=True)) for row in itertools.product(*lists.values())]

    def prepare_row(row: int) -> Callable[[], object]:
        work = prepare(**configs[row])
        if not callable(work):
            raise ArgumentError(
                f"prepare returned a {type(work).__name__}, not a function that queues the work."
            )
        return work

    texts = [(name, list(map(str, values))) for name, values in lists.items()]
    results, table = _core.tune(prepare_row, texts, check, device)
    rows = [TuningRow(config, *result) for config, result in zip(configs, results, strict=True)]
    best = min(rows, key=lambda row: row.seconds or float("inf"))
    return Tuning(dict(best.config), rows, table)

"""Building blocks that take buffers, return buffers, and mean what NumPy's do.

Each queues its work on the input's device and returns at once: a new buffer, or `out`, which must
have the result's shape and dtype. Results keep the input's dtype, and positions are uint32.
"""

from ._core import argmax, argmin, argsort, cumsum, dot, matmul, max, min, sort, sum

__all__ = ["argmax", "argmin", "argsort", "cumsum", "dot", "matmul", "max", "min", "sort", "sum"]

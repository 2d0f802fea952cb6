"""Building blocks that take buffers, return buffers, and mean what NumPy's do.

Each queues its work on the input's device and returns at once. Results keep the input's dtype:
float32, int32 or uint32, or for `matmul` float32 or float16.
"""

from ._core import argsort, cumsum, matmul, max, min, sort, sum

__all__ = ["argsort", "cumsum", "matmul", "max", "min", "sort", "sum"]

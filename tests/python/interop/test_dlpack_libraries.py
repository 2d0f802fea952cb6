"""PyTorch, CuPy and JAX. Each test is skipped where its library or its GPU is missing."""

import os
import runpy

import ml_dtypes
import numpy as np
import pytest

import kernlet as kl
from helpers import ROOT, SAXPY

# By default JAX takes most of the GPU's memory for itself.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

# Long enough that work which is not ordered after it overtakes it.
SLOW_INCREMENT = """
@group(0) @binding(0) var<storage, read_write> y: array<i32>;
@group(0) @binding(1) var<uniform> rounds: u32;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var state = id.x | 1;
    for (var i = 0u; i < rounds; i++) { state *= 2 * state + 3; }
    y[id.x] += i32(state & 1);
}
"""
SLOW = 2_000_000


@pytest.fixture
def cuda(device):
    if device.backend != "cuda":
        pytest.skip("not a CUDA device")
    return device


@pytest.fixture
def torch(device):
    module = pytest.importorskip("torch")
    if device.backend == "cuda" and not module.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return module


@pytest.fixture
def cupy(cuda):
    module = pytest.importorskip("cupy")
    with module.cuda.Device(int(cuda.id.removeprefix("cuda:"))):
        yield module


@pytest.fixture
def jax(cuda):
    module = pytest.importorskip("jax")
    if module.default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA")
    with module.default_device(module.devices()[int(cuda.id.removeprefix("cuda:"))]):
        yield module


def test_a_kernel_runs_in_place_between_pytorch_operations_1000_times(cuda, torch):
    increment = cuda.kernel(SLOW_INCREMENT)
    with torch.cuda.stream(torch.cuda.Stream(cuda.id)):
        tensor = torch.zeros(4096, dtype=torch.int32, device=cuda.id)
        address, right = tensor.data_ptr(), []
        for turn in range(1000):
            torch.cuda._sleep(200_000)
            tensor.fill_(turn)
            increment(tensor, 20_000, threads=len(tensor))
            tensor.mul_(2)
            right.append((tensor == 2 * (turn + 1)).all())
        assert int(torch.stack(right).sum()) == 1000
    assert tensor.data_ptr() == address


def test_a_launch_waits_neither_for_its_own_stream_nor_for_others(cuda, torch):
    increment = cuda.kernel(SLOW_INCREMENT)
    ours, other = torch.cuda.Stream(cuda.id), torch.cuda.Stream(cuda.id)
    with torch.cuda.stream(ours):
        tensor = torch.zeros(64, dtype=torch.int32, device=cuda.id)
        # Loading a kernel may wait for the whole GPU, so each runs once beforehand.
        torch.cuda._sleep(1)
        increment(tensor, 1, threads=64).wait()
        with torch.cuda.stream(other):
            torch.cuda._sleep(4_000_000_000)
        torch.cuda._sleep(500_000_000)
        launch = increment(tensor, 1, threads=64)
        assert not launch.done()
        launch.wait()
        assert not other.query()
        assert tensor.tolist() == [2] * 64
    other.synchronize()


def test_pytorch_may_reuse_a_temporary_right_after_a_launch(cuda, torch):
    saxpy, total = cuda.kernel(SAXPY), cuda.zeros(1 << 22)
    torch.cuda.reset_peak_memory_stats(cuda.id)
    before = torch.cuda.memory_allocated(cuda.id)
    for turn in range(100):
        saxpy(torch.full((1 << 22,), float(turn), device=cuda.id), total, 1, threads=1 << 22)
    assert (total.numpy() == sum(range(100))).all()
    assert torch.cuda.max_memory_allocated(cuda.id) - before <= 2 * total.nbytes


def test_hand_overs_are_ordered_against_pytorchs_stream(cuda, torch):
    increment = cuda.kernel(SLOW_INCREMENT)
    with torch.cuda.stream(torch.cuda.Stream(cuda.id)):
        tensor = torch.zeros(4096, dtype=torch.int32, device=cuda.id)
        for turn in range(10):
            torch.cuda._sleep(20_000_000)
            tensor.fill_(turn)
            buffer = cuda.from_dlpack(tensor)
            increment(buffer, SLOW, threads=4096)
            back = torch.from_dlpack(buffer[1:])
            assert (back == turn + 1).all()
            assert back.data_ptr() == tensor.data_ptr() + 4


def test_exported_memory_is_not_reused_under_pytorchs_work(cuda, torch):
    with torch.cuda.stream(torch.cuda.Stream(cuda.id)):
        for _ in range(3):
            tensor = torch.from_dlpack(cuda.array(np.ones(1 << 16, np.float32)))
            torch.cuda._sleep(50_000_000)
            total = tensor.sum()
            del tensor
            cuda.zeros(1 << 16).numpy()
            assert total.item() == 1 << 16


@pytest.mark.parametrize("name", ["bool", "uint8", "int64", "float16", "bfloat16", "complex64"])
def test_pytorchs_dtypes_are_kept(device, torch, name):
    where = device.id if device.backend == "cuda" else "cpu"
    tensor = torch.arange(6, device=where).reshape(2, 3).to(getattr(torch, name))
    buffer = device.from_dlpack(tensor)
    expected = np.arange(6).reshape(2, 3).astype(getattr(ml_dtypes, name, name))
    np.testing.assert_array_equal(buffer.numpy(), expected, strict=True)
    back = torch.from_dlpack(buffer)
    assert (back.data_ptr(), back.dtype, back.shape) == (tensor.data_ptr(), tensor.dtype, (2, 3))


def test_pytorch_tensors_that_cannot_be_shared_say_what_to_call(device, torch):
    here, there = (device.id, "cpu") if device.backend == "cuda" else ("cpu", "cuda")
    saxpy, y = device.kernel(SAXPY), torch.zeros(4, device=here)
    refused = [
        (torch.ones(2, 2, device=here).T, r"contiguous\(\)"),
        (torch.ones(1, device=here).expand(4), r"contiguous\(\)"),
        (torch.nn.Parameter(torch.ones(4, device=here)), r"detach\(\)"),
        (torch.ones(4, device=here).to(torch.float8_e4m3fn), "uint8"),
    ]
    if torch.cuda.is_available():
        refused.append((torch.ones(4, device=there), r"tensor\.(to|cpu)\("))
    for tensor, advice in refused:
        with pytest.raises(kl.ArgumentError, match=advice):
            saxpy(tensor, y, 1, threads=4)
    saxpy(torch.arange(5.0, device=here)[1:], y, 2, threads=4)
    assert y.tolist() == [2, 4, 6, 8]


def test_a_launch_inside_pytorchs_graph_capture_is_refused(cuda, torch):
    saxpy, x, y = cuda.kernel(SAXPY), torch.ones(4, device=cuda.id), cuda.zeros(4)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        x.add_(1)
        with pytest.raises(kl.ArgumentError, match="capturing"):
            saxpy(x, y, 1, threads=4)
    saxpy(x, y, 1, threads=4)
    assert y.numpy().tolist() == [1] * 4


def test_pytorchs_graph_capture_survives_frees_waits_and_allocations(cuda, torch):
    lent = [torch.from_dlpack(cuda.zeros(1 << 24)) for _ in range(3)]
    x, y = torch.ones(10, device=cuda.id), cuda.zeros(64, np.int32)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x += 1
        lent.clear()
        cuda.kernel(SLOW_INCREMENT)(y, SLOW, threads=64).wait()
        with pytest.raises(kl.ArgumentError, match="capturing"):
            torch.from_dlpack(y)
        cuda.trim()
        assert cuda.array([1.0]).numpy() == 1
        x += 1
    graph.replay()
    assert (x.tolist(), y.numpy().tolist()) == ([3] * 10, [1] * 64)


def test_exported_memory_returns_only_after_pytorchs_work(cuda, torch):
    # A live neighbour keeps the slab from being freed, which would wait too.
    cuda.trim()
    neighbour, stream = cuda.zeros(1024), torch.cuda.Stream(cuda.id)
    with torch.cuda.stream(stream):
        torch.cuda._sleep(1)
        tensor = torch.from_dlpack(cuda.zeros(neighbour.shape))
        torch.cuda._sleep(500_000_000)
    del tensor
    assert not stream.query()
    cuda.trim()
    assert stream.query()


def test_the_autograd_example_matches_pytorch(device, torch):
    if device.backend == "vulkan":
        pytest.skip("PyTorch has no tensors there")
    swiglu = runpy.run_path(str(ROOT / "examples" / "torch_autograd.py"))["SwiGLU"]
    inputs = [torch.randn(33, 70, device=device.id, requires_grad=True) for _ in range(2)]
    ours = swiglu.apply(inputs[0].T, inputs[1].T)
    theirs = (torch.nn.functional.silu(inputs[0]) * inputs[1]).T
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        torch.autograd.grad(ours.sum(), inputs), torch.autograd.grad(theirs.sum(), inputs)
    )


class CudaArray:
    """An array that offers nothing but __cuda_array_interface__, as Numba's do."""

    def __init__(self, array, **changes):
        self.array = array
        self.__cuda_array_interface__ = {**array.__cuda_array_interface__, **changes}


@pytest.mark.parametrize(
    "offer", [lambda array: array, CudaArray], ids=["dlpack", "cuda_array_interface"]
)
def test_a_kernel_runs_in_place_between_cupy_operations(cuda, cupy, offer):
    increment = cuda.kernel(SLOW_INCREMENT)
    with cupy.cuda.Stream(non_blocking=True):
        array = cupy.zeros(4096, np.int32)
        for _ in range(20):
            array *= 2
            increment(offer(array), SLOW // 10, threads=4096)
        assert (array.get() == 2**20 - 1).all()
        with pytest.raises(kl.ArgumentError, match="ascontiguousarray"):
            increment(offer(array[::2]), 1, threads=1)


def test_an_array_with_no_known_stream_is_ready_when_the_call_returns(cuda, cupy):
    array = cupy.zeros(4096, np.int32)
    launch = cuda.kernel(SLOW_INCREMENT)(CudaArray(array, stream=None), SLOW, threads=4096)
    assert launch.done()
    assert (array.get() == 1).all()


@pytest.mark.parametrize("function", ["from_dlpack", "asarray"])
def test_cupy_sees_a_buffers_memory_after_its_work(cuda, cupy, function):
    increment, buffer = cuda.kernel(SLOW_INCREMENT), cuda.zeros((64, 64), np.int32)
    with cupy.cuda.Stream(non_blocking=True):
        for turn in range(1, 4):
            increment(buffer, SLOW, threads=4096)
            array = getattr(cupy, function)(buffer)
            np.testing.assert_array_equal(array.get(), np.full((64, 64), turn))
    assert array.data.ptr == buffer.__cuda_array_interface__["data"][0]


def test_jax_arrays_are_read_in_place_and_buffers_become_jax_arrays(cuda, jax):
    jnp = jax.numpy
    saxpy, y = cuda.kernel(SAXPY), cuda.zeros((512, 512))
    ones = jnp.ones((512, 512))
    for _ in range(10):
        saxpy(ones @ ones, y, 1, threads=512 * 512)
    result = jnp.from_dlpack(y)
    assert (np.asarray(result) == 5120).all()
    assert result.unsafe_buffer_pointer() == y.__cuda_array_interface__["data"][0]
    imported = cuda.from_dlpack(ones)
    assert imported.__cuda_array_interface__["data"][0] == ones.unsafe_buffer_pointer()
    with pytest.raises(kl.ArgumentError, match="read-only"):
        saxpy(y, ones, 1, threads=1)

"""The same saxpy in kernlet and in each peer, written as that library's documentation advises."""

from __future__ import annotations

import abc
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

A = 2.0
GROUP = 256
# wgpu allows 65,535 groups on an axis, so every library runs a long array as rows of this length.
ROW = 1 << 22

WGSL = f"""
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> a: f32;

@compute @workgroup_size({GROUP})
fn main(@builtin(global_invocation_id) id: vec3u) {{
    let i = id.y * {ROW}u + id.x;
    y[i] += a * x[i];
}}
"""

CUDA = f"""
extern "C" __global__ void saxpy(const float* x, float* y, float a, unsigned n) {{
    unsigned i = blockIdx.y * {ROW}u + blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}}
"""

SLANG = f"""
[shader("compute")] [numthreads({GROUP}, 1, 1)]
void main(uint3 id: SV_DispatchThreadID, StructuredBuffer<float> x, RWStructuredBuffer<float> y,
          uniform float a, uniform uint n) {{
    uint i = id.y * {ROW}u + id.x;
    if (i < n) y[i] += a * x[i];
}}
"""


def groups_for(length: int) -> tuple[int, int]:
    return -(-min(length, ROW) // GROUP), -(-length // ROW)


class Subject(abc.ABC):
    name: ClassVar[str]
    has_pinned_memory: ClassVar[bool] = False
    """Whether it has the last four methods."""

    @abc.abstractmethod
    def array(self, data: Floats) -> Any: ...

    @abc.abstractmethod
    def write(self, buffer: Any, data: Floats) -> None: ...

    @abc.abstractmethod
    def read(self, buffer: Any) -> Floats:
        """A new NumPy array."""

    @abc.abstractmethod
    def wait(self) -> None: ...

    @abc.abstractmethod
    def launcher(self, x: Any, y: Any, length: int) -> Callable[[], object]:
        """A function that queues y += A * x once. What can be prepared is prepared here."""

    def replayer(self, x: Any, y: Any, length: int, count: int) -> Callable[[], object] | None:
        """A function that queues `count` launches the fastest way that the library has."""
        return None

    def read_into(self, buffer: Any, out: Floats) -> None:
        raise NotImplementedError

    def pinned(self, length: int) -> Any:
        """Host memory that the device reaches directly, and that NumPy can view."""
        raise NotImplementedError

    def write_pinned(self, buffer: Any, pinned: Any) -> None:
        self.write(buffer, pinned)

    def read_pinned(self, buffer: Any, pinned: Any) -> None:
        self.read_into(buffer, pinned)


class Kernlet(Subject):
    name = "kernlet"
    has_pinned_memory = True

    def __init__(self, device_id: str) -> None:
        import kernlet as kl

        self.device = kl.Device(device_id)
        self.saxpy = self.device.kernel(WGSL)

    def array(self, data: Floats) -> Any:
        return self.device.array(data)

    def write(self, buffer: Any, data: Floats) -> None:
        buffer.write(data)

    def read(self, buffer: Any) -> Floats:
        return buffer.numpy()

    def wait(self) -> None:
        self.device.wait()

    def launcher(self, x: Any, y: Any, length: int) -> Callable[[], object]:
        saxpy, groups = self.saxpy, groups_for(length)
        return lambda: saxpy(x, y, a=A, groups=groups)

    def replayer(self, x: Any, y: Any, length: int, count: int) -> Callable[[], object]:
        launch = self.launcher(x, y, length)
        with self.device.record() as graph:
            for _ in range(count):
                launch()
        return graph

    def read_into(self, buffer: Any, out: Floats) -> None:
        buffer.numpy(out=out)

    def pinned(self, length: int) -> Any:
        return self.device.shared(length)

    def read_pinned(self, buffer: Any, pinned: Any) -> None:
        pinned.write(buffer)


class Wgpu(Subject):
    name = "wgpu-py"

    def __init__(self) -> None:
        import wgpu

        adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
        self.device = adapter.request_device_sync()
        usage = wgpu.BufferUsage
        self.usage = usage.STORAGE | usage.COPY_SRC | usage.COPY_DST
        self.a = self.device.create_buffer_with_data(data=np.float32([A]), usage=usage.UNIFORM)
        module = self.device.create_shader_module(code=WGSL)
        self.pipeline = self.device.create_compute_pipeline(
            layout="auto", compute={"module": module, "entry_point": "main"}
        )

    def array(self, data: Floats) -> Any:
        return self.device.create_buffer_with_data(data=data, usage=self.usage)

    def write(self, buffer: Any, data: Floats) -> None:
        self.device.queue.write_buffer(buffer, 0, data)

    def read(self, buffer: Any) -> Floats:
        return np.frombuffer(self.device.queue.read_buffer(buffer), np.float32)

    def wait(self) -> None:
        self.device.queue.submit([])  # Starts pending writes.
        self.device._poll_wait()  # The public wait sleeps between polls, and is slower.

    def launcher(self, x: Any, y: Any, length: int) -> Callable[[], object]:
        return self.replayer(x, y, length, 1)

    def replayer(self, x: Any, y: Any, length: int, count: int) -> Callable[[], object]:
        device, pipeline, groups = self.device, self.pipeline, groups_for(length)
        bind_group = device.create_bind_group(
            layout=pipeline.get_bind_group_layout(0),
            entries=[
                {"binding": index, "resource": {"buffer": buffer}}
                for index, buffer in enumerate((x, y, self.a))
            ],
        )

        def one_pass() -> None:
            encoder = device.create_command_encoder()
            compute = encoder.begin_compute_pass()
            compute.set_pipeline(pipeline)
            compute.set_bind_group(0, bind_group)
            for _ in range(count):
                compute.dispatch_workgroups(*groups)
            compute.end()
            device.queue.submit([encoder.finish()])

        return one_pass


class Cupy(Subject):
    name = "CuPy"
    has_pinned_memory = True

    def __init__(self) -> None:
        import cupy

        self.cupy = cupy
        self.saxpy = cupy.RawKernel(CUDA, "saxpy")

    def array(self, data: Floats) -> Any:
        return self.cupy.asarray(data)

    def write(self, buffer: Any, data: Floats) -> None:
        buffer.set(data)

    def read(self, buffer: Any) -> Floats:
        return buffer.get()

    def wait(self) -> None:
        self.cupy.cuda.get_current_stream().synchronize()

    def launcher(self, x: Any, y: Any, length: int) -> Callable[[], object]:
        saxpy, groups = self.saxpy, groups_for(length)
        arguments = (x, y, np.float32(A), np.uint32(length))
        return lambda: saxpy(groups, (GROUP,), arguments)

    def replayer(self, x: Any, y: Any, length: int, count: int) -> Callable[[], object]:
        launch = self.launcher(x, y, length)
        with self.cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            for _ in range(count):
                launch()
            return stream.end_capture().launch

    def read_into(self, buffer: Any, out: Floats) -> None:
        buffer.get(out=out)

    def pinned(self, length: int) -> Any:
        return np.frombuffer(self.cupy.cuda.alloc_pinned_memory(4 * length), np.float32, length)


class Torch(Subject):
    """Its own `add_`, since it has no way to launch a kernel's source."""

    name = "PyTorch"
    has_pinned_memory = True

    def __init__(self) -> None:
        import torch

        self.torch = torch

    def array(self, data: Floats) -> Any:
        return self.torch.from_numpy(data).cuda()

    def write(self, buffer: Any, data: Floats) -> None:
        buffer.copy_(self.torch.from_numpy(data))

    def read(self, buffer: Any) -> Floats:
        return buffer.cpu().numpy()

    def wait(self) -> None:
        self.torch.cuda.current_stream().synchronize()

    def launcher(self, x: Any, y: Any, length: int) -> Callable[[], object]:
        return lambda: y.add_(x, alpha=A)

    def replayer(self, x: Any, y: Any, length: int, count: int) -> Callable[[], object]:
        graph = self.torch.cuda.CUDAGraph()
        with self.torch.cuda.graph(graph):
            for _ in range(count):
                y.add_(x, alpha=A)
        return graph.replay

    def read_into(self, buffer: Any, out: Floats) -> None:
        self.torch.from_numpy(out).copy_(buffer)

    def pinned(self, length: int) -> Any:
        return self.torch.empty(length, pin_memory=True).numpy()


class Slang(Subject):
    name = "SlangPy"

    def __init__(self) -> None:
        import slangpy

        self.device = slangpy.Device(type=slangpy.DeviceType.vulkan, enable_hot_reload=False)
        self.usage = slangpy.BufferUsage.shader_resource | slangpy.BufferUsage.unordered_access
        module = self.device.load_module_from_source("saxpy", SLANG)
        program = self.device.link_program([module], [module.entry_point("main")])
        self.saxpy = self.device.create_compute_kernel(program)

    def array(self, data: Floats) -> Any:
        return self.device.create_buffer(data=data, usage=self.usage)

    def write(self, buffer: Any, data: Floats) -> None:
        buffer.copy_from_numpy(data)

    def read(self, buffer: Any) -> Floats:
        return buffer.to_numpy().view(np.float32)

    def wait(self) -> None:
        self.device.wait()

    def launcher(self, x: Any, y: Any, length: int, **options: Any) -> Callable[[], object]:
        dispatch, threads = self.saxpy.dispatch, [min(length, ROW), groups_for(length)[1], 1]
        return lambda: dispatch(thread_count=threads, x=x, y=y, a=A, n=length, **options)

    def replayer(self, x: Any, y: Any, length: int, count: int) -> Callable[[], object]:
        def one_submission() -> None:
            encoder = self.device.create_command_encoder()
            launch = self.launcher(x, y, length, command_encoder=encoder)
            for _ in range(count):
                launch()
            self.device.submit_command_buffer(encoder.finish())

        return one_submission


PEERS: dict[str, Callable[[], Subject]] = {peer.name: peer for peer in (Wgpu, Cupy, Torch, Slang)}


def first_result(name: str, device_id: str) -> None:
    """All that a fresh process does in the start-up benchmark."""
    subject = Kernlet(device_id) if name == Kernlet.name else PEERS[name]()
    ones = np.ones(1024, np.float32)
    x, y = subject.array(ones), subject.array(ones)
    subject.launcher(x, y, len(ones))()
    print("right" if np.array_equal(subject.read(y), ones + A * ones) else "wrong", flush=True)

import asyncio

import pytest

import kernlet as kl
from kernlet.compat import oxgpupy as ox

SCALE = """
struct Line { slope: f32, offset: f32 }
@group(0) @binding(0) var<storage, read> groups: array<f32>;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;
@group(0) @binding(3) var<uniform> line: Line;
@group(0) @binding(4) var<storage, read> spare: array<u32>;
@compute @workgroup_size(32)
fn scale(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&out) { out[id.x] += groups[id.x] * line.slope + line.offset; }
}
"""
READ, WRITE = ox.BindingType.storage(read_only=True), ox.BindingType.storage(read_only=False)
UNIFORM = ox.BindingType.uniform()
RIGHT = {3: UNIFORM, 0: READ, 1: WRITE}


@pytest.fixture
def ctx(device, monkeypatch):
    monkeypatch.setenv("KERNLET_DEVICE", device.id)
    context = asyncio.run(ox.Context.new())
    assert context.device is device
    return context


def build(ctx, types):
    builder = ox.ComputeKernelBuilder.new(SCALE, "scale")
    for index, binding_type in types.items():
        builder.bind(ox.KernelBinding.new(index, binding_type))
    return builder.build(ctx)


def test_a_kernel_runs_on_a_partial_group_with_a_uniform(ctx):
    async def main():
        kernel = await build(ctx, RIGHT)
        x, out = await ox.Buffer.from_list(ctx, range(35)), await ox.Buffer.zeros(ctx, 35)
        line = await ox.Buffer.new(ctx, [2, 1], ox.BufferUsage.UNIFORM | ox.BufferUsage.COPY_DST)
        kernel.run(ctx, (2, 1, 1), [x, out, line])
        line.write(ctx, [10])
        kernel.run(ctx, (2, 1, 1), [x, out, line])
        return await out.to_list(ctx)

    assert asyncio.run(main()) == [12.0 * i + 2 for i in range(35)]


def test_buffers_hold_f32_and_keep_their_usage(ctx):
    async def main():
        usage = ox.BufferUsage.STORAGE | ox.BufferUsage.COPY_SRC | ox.BufferUsage.MAP_READ
        buffer = await ox.Buffer.new(ctx, [1, 2**24 + 1], usage)
        assert ox.BufferUsage.MAP_READ in buffer.usage
        assert ox.BufferUsage.MAP_WRITE not in buffer.usage
        with pytest.raises(kl.ArgumentError, match="sizes must match"):
            buffer.write(ctx, [1.0, 2.0, 3.0])
        assert await buffer.to_list(ctx) == [1.0, 2.0**24]
        assert await (await ox.Buffer.from_list(ctx, [])).to_list(ctx) == []

    asyncio.run(main())


@pytest.mark.parametrize(
    ("types", "message"),
    [
        (RIGHT | {1: READ}, r"1 is declared as read-only.*'out' \(read-write.*read_only=False"),
        (RIGHT | {0: WRITE}, r"0 is declared as read-write.*\(read-only.*read_only=True"),
        (RIGHT | {0: UNIFORM}, r"0 is declared as uniform.*\(read-only storage"),
        (RIGHT | {3: READ}, r"'line' \(uniform\).*BindingType.uniform\(\)"),
        (RIGHT | {2: READ}, r"no @binding\(2\).*'groups'"),
        ({0: READ, 1: WRITE}, r"@binding\(3\) 'line'.*nothing is bound"),
    ],
)
def test_a_declaration_that_contradicts_the_shader_says_how(ctx, types, message):
    with pytest.raises(kl.ArgumentError, match=f"(?s){message}"):
        asyncio.run(build(ctx, types))


def test_other_mistakes_are_named(ctx):
    buffers = [asyncio.run(ox.Buffer.zeros(ctx, 2)) for _ in range(4)]
    kernel = asyncio.run(build(ctx, RIGHT | {4: READ}))
    with pytest.raises(kl.ArgumentError, match="4 declared bindings"):
        kernel.run(ctx, (1, 1, 1), buffers[:2])
    with pytest.raises(kl.ArgumentError, match="'spare'.*u32.*float32"):
        kernel.run(ctx, (1, 1, 1), buffers)
    binding = ox.KernelBinding.new(0, READ)
    with pytest.raises(kl.ArgumentError, match="twice"):
        ox.ComputeKernelBuilder.new(SCALE, "scale").bind(binding).bind(binding)
    with pytest.raises(kl.CompileError, match="scale"):
        asyncio.run(ox.ComputeKernelBuilder.new(SCALE, "main").build(ctx))

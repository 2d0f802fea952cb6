"""What orders two accesses, and what only seems to."""

import numpy as np
import pytest

import kernlet as kl
from checked import HEADS, LIKE_C, checked_kernel, fault, launch, line_with, run

LANGUAGES = ["wgsl", *LIKE_C]
# For group memory, and for buffers.
BARRIERS = {
    "wgsl": ("workgroupBarrier();", "storageBarrier();"),
    "glsl": ("barrier();", "memoryBarrierBuffer(); barrier();"),
    "slang": ("GroupMemoryBarrierWithGroupSync();", "DeviceMemoryBarrierWithGroupSync();"),
    "msl": (
        "threadgroup_barrier(mem_flags::mem_threadgroup);",
        "threadgroup_barrier(mem_flags::mem_device);",
    ),
}
BARRIERS |= {"spirv": BARRIERS["glsl"], "hlsl": BARRIERS["slang"]}
BACKWARDS = list(range(63, -1, -1))


@pytest.fixture
def cpu():
    return kl.Device("cpu")


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_barrier_for_group_memory_does_not_order_a_buffer(cpu, language):
    of_group, of_buffers = BARRIERS[language]
    body = "x[i] = l; // there\n{}\ny[i] = x[63 - i]; // here"
    assert run(cpu, language, body.format(of_buffers)).tolist() == BACKWARDS
    message = fault(cpu, language, body.format(of_group), "race")
    assert "wrote there. No barrier between them names this memory." in message


@pytest.mark.parametrize("language", ["wgsl", "slang", "msl"])
def test_a_barrier_for_buffers_does_not_order_group_memory(cpu, language):
    fault(
        cpu, language, f"tile[l] = l;{BARRIERS[language][1]}\ny[i] = tile[63 - l]; // here", "race"
    )


def test_a_fence_may_follow_its_barrier_and_any_barrier_ends_a_read(cpu):
    body = "x[i] = l; barrier(); memoryBarrierBuffer(); y[i] = x[63 - i];"
    assert run(cpu, "glsl", body).tolist() == BACKWARDS
    assert run(cpu, "wgsl", "y[i] = x[63 - i]; workgroupBarrier(); x[i] = 0;").tolist() == BACKWARDS


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("rounds", ["2u", "x[2]"])
def test_a_race_across_rounds_points_to_the_loops_end(cpu, language, rounds):
    barrier = BARRIERS[language][0]
    body = f"""for ({"var" if language == "wgsl" else "uint"} k = 0u; k < {rounds}; k++) {{
        tile[l] = l + k; // there
        {barrier}
        y[i] += tile[63 - l]; // here
        }}"""
    message = fault(cpu, language, body, "race")
    assert "writes there in the next round of the loop" in message
    assert message.endswith(f"Put a {barrier[:-1]} at the end of the loop's body.")


def test_a_barrier_that_is_missing_within_a_round_is_not_laid_to_the_loop(cpu):
    body = """for (var k = 0u; k < 2; k++) {
        workgroupBarrier();
        tile[l] = l + k;
        y[i] += tile[63 - l]; // here
        }"""
    assert "loop" not in fault(cpu, "wgsl", body, "race")


def test_a_lock_in_group_memory_needs_its_fences(cpu):
    body = """for (bool done = false; !done;) {
            if (atomicCompSwap(count, 0, 1) == 0) { FENCE
                tile[0] += 1; // here
                FENCE atomicExchange(count, 0); done = true;
            }
        }
        barrier(); y[i] = tile[0];"""
    assert run(cpu, "glsl", body.replace("FENCE", "memoryBarrierShared();"))[0] == 64
    assert "memory fence comes before" in fault(cpu, "glsl", body.replace("FENCE", ""), "race")


@pytest.mark.parametrize(
    "body",
    [
        "atomicAdd(&count, 1u); BARRIER\nif l == WHO { y[0] = atomicLoad(&count); } // here",
        "x[atomicAdd(&count, 1u)] = 1; BARRIER\nif l == WHO { y[0] = atomicLoad(&count); } // here",
        "if l == WHO { atomicStore(&count, 0u); } BARRIER\n"
        "atomicMax(&other, atomicAdd(&count, 1u) + 1); // here\n"
        "workgroupBarrier(); y[0] = atomicLoad(&other);",
    ],
)
@pytest.mark.parametrize("who", ["0", "63"])
def test_a_wgsl_counter_is_not_read_or_reset_while_others_count(cpu, body, who):
    body = body.replace("WHO", who) + "\n} var<workgroup> other: atomic<u32>; fn unused() {"
    assert run(cpu, "wgsl", body.replace("BARRIER", "workgroupBarrier();"))[0] == 64
    assert "atomically updat" in fault(cpu, "wgsl", body.replace("BARRIER", ""), "race")


@pytest.mark.parametrize(
    "body",
    [
        "if atomicAdd(&count, 1u) == 63 { y[0] = atomicLoad(&count); atomicStore(&count, 0u); }",
        "if atomicLoad(&count) < 64 { atomicAdd(&count, 1u); y[0] = 64; }",
    ],
)
def test_the_last_to_count_may_read_and_any_may_poll(cpu, body):
    assert run(cpu, "wgsl", body)[0] == 64


def test_the_last_group_to_arrive_may_reset_the_counter(cpu):
    body = """if (l == 0) count = atomicAdd(y[0], 1u);
        barrier();
        if (WHO == 99) y[0] = 0; // here"""
    assert run(cpu, "glsl", body.replace("WHO", "count"), groups=100)[0] == 0
    fault(cpu, "glsl", body.replace("WHO", "gl_WorkGroupID.x"), "race", groups=100)


def test_a_group_may_wait_on_coherent_memory_in_hlsl(cpu):
    head = HEADS["hlsl"].replace("x; RW", "x; globallycoherent RW")
    body = """if (l != 0) return;
        uint before = i == 0 ? 1 : 0;
        while (before == 0) before = y[i - 64];
        InterlockedAdd(y[i], before + 1);"""
    assert launch(checked_kernel(cpu, "hlsl", body, head=head)[0], groups=40)[39 * 64] == 41


def test_an_exchange_among_lanes_ends_their_reads_but_shows_no_write(cpu):
    start = "tile[l] = l; workgroupBarrier(); let v = subgroupShuffleXor(tile[l ^ 1], 1u);"
    assert run(cpu, "wgsl", start + "tile[l] = v + 1; y[i] = tile[l];").tolist() == [*range(1, 65)]
    fault(cpu, "wgsl", start + "tile[l ^ 32] = v; // here", "race")
    fault(cpu, "wgsl", "tile[l] = l; y[i] = subgroupAdd(l) + tile[l ^ 1]; // here", "race")


@pytest.mark.parametrize("debug", [True, {"bounds"}, False])
def test_atomics_that_count_on_lockstep_give_the_same_with_checks(cpu, debug):
    body = """atomicStore(&cells[l], l); workgroupBarrier();
        y[i] = atomicLoad(&cells[l ^ 1]);
        atomicStore(&cells[l], 0u);
        } var<workgroup> cells: array<atomic<u32>, 64>; fn unused() {"""
    assert launch(checked_kernel(cpu, "wgsl", body, debug)[0]).tolist() == [
        n ^ 1 for n in range(64)
    ]


TEXTURE_HEADS = {
    "wgsl": """@group(0) @binding(0) var image: texture_storage_2d<r32uint, read_write>;
        fn put(x: u32, v: u32) { textureStore(image, vec2(x, 1), vec4(v)); } // there
        fn look(x: u32) -> u32 { return textureLoad(image, vec2(x, 1)).x; } // here
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) l: u32) {""",
    "glsl": """#version 450
        layout(local_size_x = 64) in; layout(binding = 0, r32ui) uniform uimage2D image;
        void put(uint x, uint v) { imageStore(image, ivec2(x, 1), uvec4(v)); } // there
        uint look(uint x) { return imageLoad(image, ivec2(x, 1)).x; } // here
        void main() { uint l = gl_LocalInvocationIndex;""",
    "slang": """[format("r32ui")] RWTexture2D<uint> image;
        void put(uint x, uint v) { image[uint2(x, 1)] = v; } // there
        uint look(uint x) { return image[uint2(x, 1)]; } // here
        [shader("compute")] [numthreads(64, 1, 1)] void run(uint l: SV_GroupIndex) {""",
    "msl": """using namespace metal;
        kernel void run(texture2d<uint, access::read_write> image,
                        uint l [[thread_index_in_threadgroup]]) {
        auto put = [&](uint x, uint v) { image.write(uint4(v), uint2(x, 1)); }; // there
        auto look = [&](uint x) { return image.read(uint2(x, 1)).x; }; // here""",
}
TEXTURE_BARRIERS = {
    "wgsl": "textureBarrier();",
    "glsl": "memoryBarrierImage(); barrier();",
    "slang": BARRIERS["slang"][1],
    "msl": "threadgroup_barrier(mem_flags::mem_texture);",
}


@pytest.mark.parametrize("language", TEXTURE_HEADS)
def test_textures(cpu, language):
    def draw(body):
        kernel = checked_kernel(cpu, language, body, head=TEXTURE_HEADS[language])[0]
        image = cpu.texture(np.zeros((2, 128), np.uint32), format="r32uint")
        kernel(image, groups=1, **{} if kernel.group_size else {"group_size": 64}).wait()
        return image.numpy().reshape(2, 128)[1]

    mirror = "put(l, l); {} put(64u + l, look(63u - l));"
    assert draw(mirror.format(TEXTURE_BARRIERS[language]))[64:].tolist() == BACKWARDS
    assert draw("put(3u, 9u);")[3] == 9
    for body, mark in (
        (mirror.format(""), "// here"),
        (mirror.format(BARRIERS[language][0]), "// here"),
        ("put(3u, l);", "// there"),
    ):
        with pytest.raises(kl.KernelError, match=r"the texel \(\d+, 1\) of 'image'") as raised:
            draw(body)
        line = line_with(mark, TEXTURE_HEADS[language])
        assert (raised.value.kind, raised.value.line) == ("race", line)


def test_memory_behind_an_address(cpu):
    kernel = cpu.kernel(
        """#version 450
        #extension GL_EXT_buffer_reference : require
        layout(local_size_x = 64) in;
        layout(buffer_reference) buffer Cell { uint value; };
        layout(push_constant) uniform Given { Cell cell; };
        void main() { cell.value += 1; }""",
        debug=True,
    )
    with pytest.raises(kl.KernelError, match=r"line 6: .* memory through a pointer, which"):
        kernel(cpu.zeros(4, np.uint32), groups=1).wait()


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("y[i] = 1;\nif i == 40000 { x[0] = y[63000]; } // here", "race", "of another group"),
        ("if i == 2000 || i == 63000 { y[0] = i; } // here", "race", "of another group"),
        ("if i >= 30000 { y[i] = tile[i]; } // here", "bounds", "thread (30000, 0, 0)"),
        ("if i >= 30016 { tile[0] = i; } // here", "race", "thread (30017, 0, 0)"),
    ],
)
def test_groups_that_run_side_by_side_give_the_first_fault(cpu, body, kind, words):
    assert words in fault(cpu, "wgsl", body, kind, groups=1000)


def test_groups_that_run_side_by_side_may_write_one_value(cpu):
    assert run(cpu, "wgsl", "y[0] = 7; x[i] += 1;", groups=1000)[0] == 7

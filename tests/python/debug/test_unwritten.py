"""A value that nothing wrote is a fault where it is used, and only there."""

import numpy as np
import pytest

import kernlet as kl
from checked import LIKE_C, checked_kernel, fault, launch, run

LANGUAGES = ["wgsl", *LIKE_C]
NOT_ZEROED = ["spirv", "slang", "hlsl", "msl"]
KIND = "uninitialized"


@pytest.fixture
def cpu():
    return kl.Device("cpu")


def declare(language, text):
    return f"{'var' if language == 'wgsl' else 'uint'} {text};"


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize(
    ("use", "words"),
    [
        ("y[i] = v * 2u;", "stores to 'y'"),
        ("if (v > 3u) { y[i] = 1u; }", "branches on"),
        ("y[v % 64u] = 1u;", "indexes 'y' by"),
    ],
)
def test_a_use_of_an_empty_buffer_names_the_read(cpu, language, use, words):
    body = f"{declare(language, 'v = x[i] + 1u')} // there\n{use} // here"
    x = cpu.empty(64, np.uint32)
    x[:40].write(np.arange(40, dtype=np.uint32))
    message = fault(cpu, language, body, KIND, x=x)
    assert f"thread (40, 0, 0) {words} a value that comes from a read of 'x' there" in message


@pytest.mark.parametrize("language", LANGUAGES)
def test_garbage_that_reaches_no_output_is_no_fault(cpu, language):
    pick = "select(7u, v, i < 40u)" if language == "wgsl" else "i < 40u ? v : 7u"
    x = cpu.empty(64, np.uint32)
    x[:40].write(np.arange(40, dtype=np.uint32))
    body = f"""tile[l] = x[i]; {declare(language, "v = tile[l]")}
        if (v > 100u) {{ v = 100u; }}
        y[i] = {pick};"""
    assert run(cpu, language, body, x=x).tolist() == [*range(40), *[7] * 24]


def test_garbage_keeps_its_origin_in_group_memory_and_among_lanes(cpu):
    x = cpu.empty(64, np.uint32)
    x[1:].write(np.ones(63, np.uint32))
    body = """tile[l] = x[i]; // there
        workgroupBarrier();
        let sum = subgroupAdd(tile[63 - l]);
        if l % 32 == 5 { y[i] = sum; } // here"""
    assert "thread (37, 0, 0) stores to 'y' a value that comes from a read of 'x' there" in fault(
        cpu, "wgsl", body, KIND, x=x
    )


def by_kernel(debug):
    return lambda cpu, x: launch(checked_kernel(cpu, "wgsl", "x[i] = 5;", debug)[0], x=x)


def by_graph(cpu, x):
    fives = cpu.array(np.full(64, 5, np.uint32))
    with cpu.record() as graph:
        x[:] = fives
    graph()


WRITERS = {
    "host": lambda _, x: x.write(np.full(64, 5, np.uint32)),
    "fill": lambda _, x: x.fill(5),
    "checked kernel": by_kernel(True),
    "plain kernel": by_kernel(False),
    "graph": by_graph,
    "another library": lambda _, x: np.copyto(np.from_dlpack(x), 5),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("read_before", [False, True])
def test_each_way_to_write_a_buffer_counts(cpu, writer, read_before):
    x = cpu.empty(64, np.uint32)
    if read_before:
        fault(cpu, "wgsl", "y[i] = x[i]; // here", KIND, x=x)
    WRITERS[writer](cpu, x)
    assert run(cpu, "wgsl", "y[i] = x[i];", x=x).tolist() == [5] * 64


def test_a_checked_kernel_counts_only_for_what_it_has_written(cpu):
    x = cpu.empty(128, np.uint32)[64:]
    run(cpu, "wgsl", "if i != 9 { x[i] = 1; }", x=x)
    assert "thread (9, 0, 0)" in fault(cpu, "msl", "y[i] = x[i]; // here", KIND, x=x)


def test_an_atomic_sum_needs_a_start_but_a_byte_may_be_packed_into_a_word(cpu):
    fault(cpu, "glsl", "atomicAdd(x[0], 1u); // here", KIND, x=cpu.empty(64, np.uint32))
    x = cpu.empty(64, np.uint32)
    run(cpu, "wgsl", "x[i] = (x[i] & 0xFFFFFF00u) | i;", x=x)
    assert (x.numpy() & 255).tolist() == list(range(64))


@pytest.mark.parametrize("language", NOT_ZEROED)
def test_a_threads_own_variable(cpu, language):
    body = """uint sum;
        for (uint k = 0; k < x[i] % 4 + 1; k++) sum += k; // there
        y[i] = sum; // here"""
    message = fault(cpu, language, body, KIND)
    assert "there, before the thread has given it a value" in message
    # Slang's compiler has turned the variable into a value with no name.
    assert "'sum'" in message or language in {"slang", "hlsl"}


@pytest.mark.parametrize("language", NOT_ZEROED)
@pytest.mark.parametrize("length", [4, 2000])
def test_a_threads_own_array(cpu, language, length):
    body = f"""uint own[{length}]; own[x[i] % 2] = 1;
        y[i] = own[x[i] % READ]; // here"""
    assert run(cpu, language, body.replace("READ", "2")).tolist() == [1] * 64
    assert "thread (2, 0, 0)" in fault(cpu, language, body.replace("READ", "3"), KIND)


@pytest.mark.parametrize("language", NOT_ZEROED)
def test_group_memory(cpu, language):
    body = """if (l < 60) tile[l] = 1;
        uint v = tile[l]; // there
        if (l < LAST) y[i] = v; // here"""
    assert run(cpu, language, body.replace("LAST", "60")).sum() == 60
    assert "a read of 'tile' there, where no thread of its group has written" in fault(
        cpu, language, body.replace("LAST", "61"), KIND
    )


@pytest.mark.parametrize("language", ["wgsl", "glsl"])
def test_these_languages_start_variables_as_zeros(cpu, language):
    start = "var v: u32;" if language == "wgsl" else "uint v;"
    assert run(cpu, language, start + "y[i] = v + tile[l] + 1u;").tolist() == [1] * 64


def test_bit_fields_may_be_set_one_by_one(cpu):
    body = """struct { uint low : 4, middle : 9, high : 19; } bits;
        bits.high = 0; bits.low = x[i]; bits.middle = 3;
        y[i] = bits.low + bits.middle + bits.high;"""
    assert run(cpu, "msl", body).tolist() == [i % 16 + 3 for i in range(64)]


def test_a_copy_of_a_vector_is_a_use(cpu):
    body = "if (i < 16) ((device uint4*)y)[i] = ((device uint4*)x)[i]; // here"
    fault(cpu, "msl", body, KIND, x=cpu.empty(64, np.uint32))


def test_padding_is_no_garbage(cpu):
    body = """threadgroup Padded staged[8];
        if (i >= 8) return;
        Padded own[2]; own[x[i] % 2].small = 1; own[x[i] % 2].large = 2;
        staged[i].small = own[x[i] % 2].small; staged[i].large = 2;
        ((device Padded*)y)[i] = own[x[i] % 2];
        ((device Padded*)y)[8 + i] = staged[i];
        uint3 three; three.x = 1; three.y = 2; three.z = 3;
        ((device uint3*)y)[8 + i] = three;"""
    y = run(cpu, "msl", body)
    assert y[1:32:2].tolist() == [2] * 16
    assert y[32:].reshape(8, 4)[:, :3].tolist() == [[1, 2, 3]] * 8


@pytest.mark.parametrize(
    ("language", "down"),
    [
        ("wgsl", "subgroupShuffleDown(v, 2u)"),
        ("glsl", "subgroupShuffleDown(v, 2u)"),
        ("spirv", "subgroupShuffleDown(v, 2u)"),
        ("slang", "WaveReadLaneAt(v, l + 2)"),
        ("msl", "simd_shuffle_down(v, 2)"),
    ],
)
def test_a_shuffle_from_an_inactive_lane_is_a_fault_where_it_is_used(cpu, language, down):
    body = f"""if (l < 4u) {{ {declare(language, "v = x[i]")}
        v += {down}; // there
        if (l < LAST) {{ y[i] = v; }} // here
        }}"""
    assert run(cpu, language, body.replace("LAST", "2u"))[:2].tolist() == [2, 4]
    assert "from a shuffle there from lane 4, which is not active" in fault(
        cpu, language, body.replace("LAST", "3u"), "lane"
    )

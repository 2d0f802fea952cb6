"""With debug, each planted bug is a KernelError of its kind and line, and correct code is none."""

import functools
import pickle

import numpy as np
import pytest

import kernlet as kl
from checked import checked_kernel, run, spirv_with_lines
from helpers import SAXPY, needs, needs_simd_groups, run_python, run_script
from planted_bugs import GLSL, MSL, WGSL, bugs_in, correct_ways

# The scalar and the vector code for cpu differ, and only a kernel with subgroups gets the second.
SOURCES = {"wgsl": WGSL, "wgsl lanes": WGSL, "glsl": GLSL, "spirv": GLSL, "msl": MSL}
BUGS = [
    bug
    for language, source in SOURCES.items()
    for bug in bugs_in(language, source)
    if (language, bug.kind) != ("glsl", "uninitialized")
    and (language, bug.way) not in {("wgsl", 17), ("wgsl", 18)}
]
EVERYWHERE = {"bounds", "assert", "nan"}
ON_CPU = EVERYWHERE | {"race", "uninitialized", "barrier", "lane"}


@functools.cache
def planted(device, language):
    source, defines = SOURCES[language], None
    needs(device, "subgroups")
    if language == "msl":
        needs_simd_groups(device)
    if language == "spirv":
        source = spirv_with_lines(source.replace("debugAssert(", 'debugPrintfEXT("assert", '))
    elif language != "msl":
        defines = {"LANES": language == "wgsl lanes", "ZEROED": 1}
    checks = ON_CPU if device.kind == "cpu" else EVERYWHERE
    return device.kernel(source, defines=defines, debug=checks, label="planted")


def launch(kernel, way, y=None):
    device = kernel.device
    x = device.array(np.arange(128, dtype=np.float32))
    size = {} if kernel.group_size else {"group_size": 64}
    return kernel(x, device.zeros(128) if y is None else y, way, groups=2, **size)


def error_of(future):
    with pytest.raises(kl.KernelError) as raised:
        future.wait()
    return raised.value


@pytest.mark.parametrize("bug", BUGS, ids=str)
def test_a_planted_bug_is_found_on_its_line(device, bug):
    if bug.needs_cpu and device.kind != "cpu":
        pytest.skip("only cpu makes this check")
    kernel = planted(device, bug.language)
    memory = device.zeros(3 * 128)
    error = error_of(launch(kernel, bug.way, memory[128:256]))
    assert (error.kind, error.line) == (bug.kind, bug.line), error
    assert str(error).startswith(f"planted, line {bug.line}: ")
    # The error is raised once, and nothing beside the buffer has changed.
    assert not memory.numpy().reshape(3, 128)[::2].any()


@pytest.mark.parametrize("language", SOURCES)
def test_correct_code_that_looks_like_a_bug_passes(device, language):
    kernel = planted(device, language)
    # Some of them take a subgroup to have 32 threads, or let threads leave before a barrier.
    ways = correct_ways(SOURCES[language]) if device.kind == "cpu" else []
    for way in [*ways, 999]:
        launch(kernel, way).wait()


@pytest.mark.parametrize(
    ("language", "way", "thread", "words"),
    [
        ("wgsl", 0, 127, "index 128 is outside 'x', whose length is 128."),
        ("wgsl", 1, 0, "index -1 is outside 'y', whose length is 128."),
        ("wgsl", 8, 77, "stores a NaN to 'y'."),
        ("glsl", 3, 70, "the assertion is false in thread (70, 0, 0)."),
        ("msl", 0, 127, "index 128 is outside 'x', whose length is 128."),
        ("msl", 1, 0, "index -1 is outside 'y', whose length is 128."),
    ],
)
def test_the_error_names_the_thread_and_quotes_the_line(device, language, way, thread, words):
    error = error_of(launch(planted(device, language), way))
    assert error.thread == (thread, 0, 0)
    assert words in str(error)
    assert f"{error.line} | {SOURCES[language].splitlines()[error.line - 1].strip()}" in str(error)
    copy = pickle.loads(pickle.dumps(error))
    assert (copy.kind, copy.line, copy.thread) == (error.kind, error.line, error.thread)


def test_a_race_names_both_threads_and_both_lines():
    error = error_of(launch(planted(kl.Device("cpu"), "wgsl"), 9))
    assert (
        f"thread (31, 0, 0) reads tile[32], which thread (32, 0, 0) wrote on line {error.line - 1} "
        "with no barrier between."
    ) in str(error)
    assert str(error).endswith("Put a workgroupBarrier() between them.")


@pytest.mark.parametrize("language", ["wgsl", "msl"])
def test_indirect_launches_and_graphs_report_each_time(device, language):
    kernel = planted(device, language)
    x, groups = device.zeros(128), device.array(np.array([2, 1, 1], np.uint32))
    size = {} if kernel.group_size else {"group_size": 64}
    y = device.zeros(128)
    with device.record() as graph:
        kernel(x, y, 0, groups=groups, **size)
    for again in graph, graph, lambda: kernel(x, y, 0, groups=groups, **size):
        assert error_of(again()).thread == (127, 0, 0)
    groups.write(np.array([1, 1, 1], np.uint32))
    graph().wait()


def test_surplus_threads_may_pass_the_end_of_a_buffer(device):
    kernel = device.kernel(SAXPY, debug=True)
    x, y = device.array(np.ones(10, np.float32)), device.zeros(10)
    kernel(x, y, 2, threads=10)
    assert y.numpy().tolist() == [2] * 10
    assert error_of(kernel(x, y, 2, threads=11)).thread == (10, 0, 0)
    # True leaves out "nan".
    kernel(x, y, np.nan, threads=10).wait()


def test_an_atomic_load_that_a_selection_drops_may_pass_the_end(device):
    body = """y[i] = select(7u, atomicLoad(&bins[l]), l < 4);
        } var<workgroup> bins: array<atomic<u32>, 4>; fn unused() {"""
    assert run(device, "wgsl", body).tolist() == [0] * 4 + [7] * 60


def test_the_threads_that_msl_leaves_out_skip_no_barrier():
    cpu = kl.Device("cpu")
    body = "threadgroup_barrier(mem_flags::mem_none); y[i] = simd_sum(1u);"
    y = cpu.zeros(64, np.uint32)
    checked_kernel(cpu, "msl", body)[0](cpu.zeros(1, np.uint32), y, threads=40, group_size=64)
    assert y.numpy().tolist() == [32] * 32 + [8] * 8 + [0] * 24


def test_an_error_outlives_its_kernel(device):
    future = device.kernel(SAXPY, debug=True)(device.zeros(1), device.zeros(1), 1, threads=2)
    assert error_of(future).kind == "bounds"


def test_the_environment_turns_the_checks_on(device):
    script = """
        try:
            kl.kernel(SAXPY)(kl.zeros(1), kl.zeros(1), 1, threads=2).wait()
        except kl.KernelError as error:
            print(error.kind, error.line, error.thread)
    """
    assert run_script(device, script, KERNLET_DEBUG="nan, bounds") == "bounds 6 (1, 0, 0)\n"
    assert run_script(device, script, KERNLET_DEBUG="assert") == ""
    assert run_script(device, script, KERNLET_DEBUG="0") == ""


def test_with_all_checks_a_device_says_once_which_it_lacks(device):
    script = f"""
import kernlet as kl
kl.kernel({SAXPY!r}, label="other")
kl.kernel({SAXPY!r})(kl.zeros(1), kl.zeros(1), 1, threads=2).wait()"""
    errors = run_python(device, "-c", script, KERNLET_DEBUG="1").stderr
    assert "index 1 is outside" in errors
    notice = 'cannot make the checks race, uninitialized, barrier and lane. The device "cpu" can.'
    assert errors.count(notice) == (device.kind != "cpu")


def test_an_unknown_check_in_the_environment_is_an_error(device, monkeypatch):
    monkeypatch.setenv("KERNLET_DEBUG", "bounds,races")
    with pytest.raises(
        kl.ArgumentError, match=r"(?s)KERNLET_DEBUG has no check 'races'.*undefined"
    ):
        device.kernel(SAXPY)


def test_a_check_must_exist_and_the_device_must_make_it(device):
    with pytest.raises(kl.ArgumentError, match=r"(?s)no check 'races'.*bounds, assert"):
        device.kernel(SAXPY, debug={"races"})
    if device.kind != "cpu":
        with pytest.raises(kl.CompileError, match=r"cannot make the check 'race'.*\"cpu\""):
            device.kernel(SAXPY, debug={"bounds", "race"})


@pytest.mark.without_debug
def test_without_debug_an_assertion_does_nothing(device):
    kernel = device.kernel(SAXPY.replace("{ y", "{ debugAssert(a < 0); y"))
    y = device.zeros(1)
    kernel(device.array([3.0]), y, 2, threads=1)
    assert y.numpy()[0] == 6
    assert "kernlet_fault" not in kernel.code
    assert list(kernel.bindings) == ["x", "y", "a"]


def test_a_line_in_an_included_file_is_named_with_its_file(device, tmp_path):
    (tmp_path / "get.wgsl").write_text("\nfn get_x(i: u32) -> f32 { return x[i + 1]; }\n")
    (tmp_path / "main.wgsl").write_text(
        '#include "get.wgsl"' + SAXPY.replace("x[id.x]", "get_x(0)")
    )
    kernel = device.kernel(tmp_path / "main.wgsl", debug=True)
    error = error_of(kernel(device.zeros(1), device.zeros(1), 1, threads=1))
    assert error.line == 2
    assert "line 2 of " in str(error) and "get.wgsl" in str(error)


def test_a_mistake_in_msl_reads_as_it_does_without_debug(device):
    source = "kernel void k(device float* x) {\n    x[0] = missing[1];\n}"
    with pytest.raises(kl.CompileError, match="missing") as raised:
        device.kernel(source, debug=True)
    assert raised.value.line == 2


def test_plain_pointers_keep_their_bounds_where_checked_ones_do_not_compile(device):
    kernel = device.kernel(
        """
        struct Block { float values[4]; };
        template <class T> T get(const device T* from, int i) { return from[i]; }
        kernel void k(device Block* blocks, constant int& i) {
            blocks[0].values[0] = get(blocks[1].values, i);
        }""",
        debug=True,
    )
    blocks = device.zeros(8)
    kernel(blocks, 3, threads=1).wait()
    for index in 4, -5, 2**30:
        error = error_of(kernel(blocks, index, threads=1))
        assert (error.kind, error.line) == ("bounds", 3)

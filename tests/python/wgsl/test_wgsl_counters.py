"""Counters that wrap, or start far from their limit. NVIDIA's compilers miscount such loops."""

import itertools
import operator

import numpy as np
import pytest

from helpers import needs

TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
MOST_ROUNDS = 280
TYPES = {"u32": np.uint32, "i32": np.int32, "u64": np.uint64, "i64": np.int64}
GLSL_TYPES = {"u32": "uint", "i32": "int"}
ROUND = "h = (h * 31u + table[h % 9u]) ^ (h >> 3u);"
TABLE = np.arange(3, 10, dtype=np.uint32)
# {0} is the test, and {1} the step.
WGSL_FORMS = {
    "for": f"for (; {{0}}; j += {{1}}) {{{{ {ROUND} }}}}",
    "do": f"loop {{{{ {ROUND} j += {{1}}; if !({{0}}) {{{{ break; }}}} }}}}",
    "call": f"while {{0}} {{{{ {ROUND} advance(&j, {{1}}); }}}}",
}
GLSL_FORMS = {
    "for": f"for (; {{0}}; j += {{1}}) {{{{ {ROUND} }}}}",
    "do": f"do {{{{ {ROUND} j += {{1}}; }}}} while ({{0}});",
    "call": f"while ({{0}}) {{{{ {ROUND} j = advanced(j, {{1}}); }}}}",
}


def loops_of(name, form):
    whole = 2 ** int(name[1:])
    steps = [1, -1, 4, -4, 3, whole >> 8, -(whole >> 8), whole // 4 + 1]
    steps = [-1, whole >> 8] if form == "call" else steps
    return list(itertools.product(TESTS, np.uint64([s % whole for s in steps]).astype(TYPES[name])))


def cases_of(dtype, form, test, step):
    """Each pair of a start and a limit with which the loop soon ends, and what it then gives."""
    half = 2 ** (8 * dtype().itemsize - 1)
    edges = [(base + d) % (2 * half) for base in (0, half) for d in (-23, -3, -1, 0, 1, 4, 20)]
    edges = np.array(edges, np.uint64).astype(dtype)
    pairs = np.array(list(itertools.product(edges, edges)))
    j, h = pairs[:, 0].copy(), np.ones(len(pairs), np.uint32)
    running = TESTS[test](j, pairs[:, 1]) | (form == "do")
    for _ in range(MOST_ROUNDS):
        h = np.where(running, (h * 31 + np.append(TABLE, np.uint32([0, 0]))[h % 9]) ^ (h >> 3), h)
        j = np.where(running, j + step, j)
        running &= TESTS[test](j, pairs[:, 1])
    return pairs[~running], (h + j.astype(np.uint32))[~running]


def check(kernel, name, form):
    for which, (test, step) in enumerate(loops_of(name, form)):
        pairs, expected = cases_of(TYPES[name], form, test, step)
        out = np.zeros(len(pairs), np.uint32)
        kernel(pairs, TABLE, out, which, threads=len(pairs))
        wrong = pairs[out != expected].tolist()
        assert not wrong, f"j {test} n, with steps of {step}, from and to: {wrong[:5]}"


@pytest.mark.parametrize("form", WGSL_FORMS)
@pytest.mark.parametrize("name", TYPES)
@pytest.mark.without_debug
def test_a_loop_ends_where_its_counter_says(device, name, form):
    needs(device, *["i64"] * name.endswith("64"))
    suffix = {"u32": "u", "i32": "i", "u64": "lu", "i64": "li"}[name]
    cases = "".join(
        f"case {which} {{ {WGSL_FORMS[form].format(f'j {test} n', f'{step}{suffix}')} }}"
        for which, (test, step) in enumerate(loops_of(name, form))
    )
    kernel = device.kernel(f"""
        @group(0) @binding(0) var<storage> pairs: array<vec2<{name}>>;
        @group(0) @binding(1) var<storage> table: array<u32>;
        @group(0) @binding(2) var<storage, read_write> out: array<u32>;
        @group(0) @binding(3) var<uniform> which: u32;
        fn advance(j: ptr<function, {name}>, step: {name}) {{ *j += step; }}
        @compute @workgroup_size(32) fn main(@builtin(global_invocation_id) id: vec3u) {{
            var j = pairs[id.x].x;
            let n = pairs[id.x].y;
            var h = 1u;
            switch which {{ {cases} default {{}} }}
            out[id.x] = h + u32(j);
        }}""")
    check(kernel, name, form)


@pytest.mark.parametrize("optimized", [False, True])
@pytest.mark.parametrize("form", GLSL_FORMS)
@pytest.mark.parametrize("name", GLSL_TYPES)
@pytest.mark.without_debug
def test_the_same_in_glsl(device, spirv, name, form, optimized):
    kind, suffix = GLSL_TYPES[name], "u" * (name == "u32")
    cases = "".join(
        f"case {which}: {GLSL_FORMS[form].format(f'j {test} n', f'{step}{suffix}')} break;"
        for which, (test, step) in enumerate(loops_of(name, form))
    )
    source = f"""
        layout(local_size_x = 32) in;
        layout(binding = 0) readonly buffer Pairs {{ {kind[0]}vec2 pairs[]; }};
        layout(binding = 1) readonly buffer Table {{ uint table[]; }};
        layout(binding = 2) buffer Out {{ uint results[]; }};
        layout(binding = 3) uniform Which {{ int which; }};
        {kind} advanced({kind} j, {kind} step) {{ return j + step; }}
        void main() {{
            uint i = gl_GlobalInvocationID.x, h = 1u;
            {kind} j = pairs[i].x, n = pairs[i].y;
            switch (which) {{ {cases} }}
            results[i] = h + uint(j);
        }}"""
    check(device.kernel(spirv(source, "-Os") if optimized else "#version 450" + source), name, form)


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize(
    ("name", "reach", "step"), [("i16", 20_000, 1), ("i16", 20_000, 4), ("i32", 3 << 29, 1 << 17)]
)
def test_a_signed_counter_may_span_more_than_half_its_range(device, name, reach, step, test):
    needs(device, *["i16"] * (name == "i16"))
    sign = 1 if "<" in test else -1
    out = np.zeros(1, np.uint32)
    device.kernel(f"""
        @group(0) @binding(0) var<storage, read_write> out: u32;
        @group(0) @binding(1) var<uniform> given: vec2i;
        @compute @workgroup_size(1) fn main() {{
            let p = vec2<{name}>(given);
            for (var j = p.x; j {test} p.y; j += {name}({sign * step})) {{ out += 1; }}
        }}""")(out, (-sign * reach, sign * reach), groups=1)
    assert out[0] == 2 * reach // step + ("=" in test)


@pytest.mark.parametrize(
    ("loop", "rounds"),
    [
        ("for (var j = p.x; j < out[1]; j++) { out[0]++; out[1] -= 3; }", 3),
        ("var n = p.y; for (var j = p.x; j < n; j++) { out[0]++; n = p.x; }", 1),
        ("for (var j = p.x; p.y >= j; j += 4) { out[0]++; }", 3),
        ("var j = p.y; loop { if j <= p.x { break; } out[0]++; j -= 2; }", 5),
        ("var j = p.x; while j < p.y { out[0]++; if out[0] % 2 == 0 { j++; } }", 20),
        ("for (var j = p.y; j <= p.z; j += 1 << 20) { out[0]++; if j < 0 { break; } }", 2049),
        ("for (var i = 0; i < 3; i++) { for (var j = p.x + i; j < p.y; j++) { out[0]++; } }", 27),
    ],
)
def test_a_signed_loop_follows_its_limit_and_its_other_ends(device, loop, rounds):
    out = np.int32([0, 5])
    device.kernel(f"""
        @group(0) @binding(0) var<storage, read_write> out: array<i32>;
        @group(0) @binding(1) var<uniform> p: vec3i;
        @compute @workgroup_size(1) fn main() {{ {loop} }}""")(out, (-5, 5, 2**31 - 1), groups=1)
    assert out[0] == rounds

"""What WGSL guarantees, its constants and its errors."""

import numpy as np
import pytest

import kernlet as kl
from helpers import needs

OUT = "@group(0) @binding(0) var<storage, read_write> out: array<f32>;\n"
MAIN = "@compute @workgroup_size(1) fn main()"


def run(device, source, count, *arguments, **options):
    out = np.zeros(count, np.float32)
    device.kernel(source, **options)(out, *arguments, groups=1)
    return out.tolist()


@pytest.mark.without_debug
def test_reads_outside_give_zero_and_writes_there_are_dropped(device):
    source = f"""{OUT}
        struct Rows {{ first: array<f32, 2>, after: f32, rest: array<vec2f> }}
        @group(0) @binding(1) var<storage, read_write> rows: Rows;
        @group(0) @binding(2) var<uniform> two: i32;
        const table = array(1.0, 2.0);
        var<private> own = array(3.0, 4.0);
        fn set_to_nine(p: ptr<private, f32>) {{ *p = 9; }}
        {MAIN} {{
            var v = vec2(5.0, 6.0);
            var m = mat2x2(1.0, 2.0, 3.0, 4.0);
            let fixed = m;
            v[two] = 9;
            m[two][0] = 9;
            rows.first[two] = 9;
            rows.rest[two].x = 9;
            rows.rest[-two] = vec2(9);
            rows.rest[1000] = vec2(9);
            set_to_nine(&own[two]);
            out[0] = table[two] + own[two] + v[two] + m[two].x + fixed[0][two] + fixed[two][0];
            out[1] = rows.first[two] + rows.rest[two].y + rows.rest[-two].y + rows.rest[1000].x;
            out[2] = v.x + v.y + m[1][1] + own[0] + own[1] + table[two - 1];
            set_to_nine(&own[two - 1]);
            out[3] = own[1] + f32(arrayLength(&rows.rest));
        }}"""
    memory = device.array(np.arange(1, 13, dtype=np.float32))
    assert run(device, source, 4, memory[:8].view(np.uint8), 2) == [0, 0, 24, 11]
    assert memory.numpy().tolist() == list(range(1, 13))


@pytest.mark.without_debug
def test_an_index_of_64_bits_does_not_wrap_into_range(device):
    needs(device, "i64")
    source = (
        f"{OUT}{MAIN} {{ out[0] = 1; out[(u64(out[0]) << 32) + 1] = 5; out[i64(out[0]) + 1] = 7; }}"
    )
    assert run(device, source, 3) == [1, 0, 7]


def test_a_vector_of_three_wide_numbers_shares_its_slot(device):
    needs(device, "f64")
    source = f"""{OUT}struct Body {{ at: vec3<f64>, mass: f64 }}
        @group(0) @binding(1) var<storage, read_write> bodies: array<Body>;
        {MAIN} {{
            bodies[1].at = bodies[0].at.zyx * bodies[1].mass;
            out[0] = f32(bodies[0].mass);
        }}"""
    bodies = np.arange(8.0).reshape(2, 4)
    assert run(device, source, 1, bodies) == [3]
    assert bodies[1].tolist() == [14, 7, 0, 7]


@pytest.mark.without_debug
def test_an_empty_array_has_no_element(device):
    source = f"""{OUT}
        @group(0) @binding(1) var<storage, read_write> none: array<atomic<u32>>;
        {MAIN} {{
            out[0] = f32(arrayLength(&none) + atomicAdd(&none[0], 1u) + atomicLoad(&none[0]) + 3);
        }}"""
    assert run(device, source, 1, device.zeros(0, np.uint32)) == [3]


def test_names_that_cpp_or_metal_claim(device):
    source = f"""{OUT}
        struct float4 {{ xy: f32, rgb: vec3f, M_PI_F: f32 }}
        var<private> threadIdx: float4;
        fn kernel(device: f32, Δ: f32) -> f32 {{ return device + Δ; }}
        fn intrinsic0x(entry: f32) -> f32 {{ return modf(entry).whole; }}
        {MAIN} {{
            threadIdx = float4(out[0] + 1, vec3(2), 4.5);
            out[0] = kernel(threadIdx.xy, threadIdx.rgb.g) + intrinsic0x(threadIdx.M_PI_F);
        }}"""
    assert run(device, source, 1) == [7]


def test_a_long_sum_and_a_long_chain_of_branches(device):
    # Mesa's software driver skips what is nested more than 80 deep.
    count = 60 if device.backend == "vulkan" else 300
    branches = " else ".join(f"if x == {n} {{ out[1] = {n}; }}" for n in range(count, 0, -1))
    source = (
        f"{OUT}{MAIN} {{ let x = out[0] + 2; out[0] = {' + '.join(['x'] * 1000)}; {branches} }}"
    )
    assert run(device, source, 2) == [2000, 2]


def test_loops_with_continuing_blocks(device):
    source = f"""{OUT}{MAIN} {{
        var i = 0;
        loop {{ let twice = i * 2; out[0] += 1; continuing {{ i++; break if twice >= 6; }} }}
        loop {{
            let was = i;
            switch i {{ case 5 {{ continue; }} default {{ out[1] += f32(i); }} }}
            continuing {{ i = was + 1; break if i == 8; }}
        }}
    }}"""
    assert run(device, source, 2) == [4, 4 + 6 + 7]


@pytest.mark.parametrize("space", ["push_constant", "immediate"])
def test_push_constants_come_last(device, space):
    source = f"""struct Values {{ scale: f32, shift: vec2f }}
        var<{space}> values: Values;
        {OUT}
        @group(2) @binding(0) var<uniform> extra: f32;
        {MAIN} {{ out[0] = values.scale * values.shift.y + extra; }}"""
    assert run(device, source, 1, 0.5, {"scale": 3, "shift": (1, 2)}) == [6.5]


def test_a_depth_texture_reads_a_float_texture(device):
    source = f"""{OUT}@group(0) @binding(1) var depth: texture_depth_2d;
        {MAIN} {{ out[0] = textureLoad(depth, vec2(1, 0), 0); }}"""
    assert run(device, source, 1, device.texture(np.float32([[0.25, 0.75]]))) == [0.75]


CONSTANTS = f"""{OUT}
    @id(7) override scale: f32 = 2;
    override count: u32;
    override shift = -1;
    override twice = count * 2;
    override on = false;
    @compute @workgroup_size(count, 2) fn main() {{
        out[0] = scale;
        out[1] = f32(twice) + f32(shift);
        out[2] = f32(on);
    }}"""


@pytest.mark.parametrize("key", ["scale", 7])
def test_constants_by_name_or_id(device, key):
    constants = {key: 0.5, "count": 4, "shift": -3, "on": True}
    assert run(device, CONSTANTS, 3, constants=constants) == [0.5, 5, 1]
    assert device.kernel(CONSTANTS, constants=constants).group_size == (4, 2, 1)


@pytest.mark.parametrize(
    ("constants", "message"),
    [
        ({}, "'count' has no default"),
        ({"cuont": 1}, r"no constant 'cuont'.*scale \(id 7\), count, shift, twice, on"),
        ({"count": -1}, "count is one finite uint32, which cannot hold -1"),
        ({"count": 2**32}, "cannot hold 4294967296"),
        ({"count": 2.5}, "cannot hold 2.5"),
        ({"count": 1, "on": 2}, "bool, which cannot hold 2"),
        ({"count": 1, "scale": 1e39}, "float32, which cannot hold 1e"),
        ({"count": 1, "scale": float("nan")}, "cannot hold nan"),
        ({"count": 1, "scale": [1.0, 2.0]}, "cannot hold a list"),
        ({"count": 1, "scale": 1, 7: 2}, "set twice"),
        ({"count": 0}, "workgroup_size"),
        ({"count": 4096}, "4096 x 2 x 1.*max_group_threads"),
    ],
)
def test_bad_constants(device, constants, message):
    with pytest.raises(kl.CompileError, match=message):
        device.kernel(CONSTANTS, constants=constants)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("let x = ;", "expected expression"),
        ("out[0] = missing;", "missing"),
        ("let x: u32 = 1.5;", "u32"),
        ("out[0] = out[1] + vec2u(1).x;", "(?i)add"),
    ],
)
def test_errors_quote_the_line(device, line, message):
    source = f"{OUT}\n/* two\nlines */ {MAIN} {{\n{line}\n}}"
    with pytest.raises(kl.CompileError, match=message) as caught:
        device.kernel(source)
    assert caught.value.line == 5
    assert line in str(caught.value)


@pytest.mark.parametrize(
    ("declaration", "use", "message"),
    [
        ("var<workgroup> t: array<f32, 100000000>", "t[0]", "400000000 bytes.*max_group_memory"),
        ("var<private> t: array<f32, 100000000>", "t[u32(out[1])]", "limit of 256 KiB"),
        (
            "@group(0) @binding(1) var t: texture_multisampled_2d<f32>",
            "textureLoad(t, vec2(0), 0).x",
            "multisampled",
        ),
    ],
)
def test_what_cannot_run_is_named_unless_it_is_unused(device, declaration, use, message):
    source = f"{OUT}{declaration};\n{MAIN} {{ out[0] = {use}; }}"
    source += "@compute @workgroup_size(1) fn other() { out[0] = 1; }"
    with pytest.raises(kl.CompileError, match=message):
        device.kernel(source, "main")
    assert run(device, source, 1, entry="other") == [1]


@pytest.mark.parametrize("depth", [8, 9, 10, 15])
def test_a_binding_may_nest_more_arrays_than_a_buffer_has_dimensions(device, depth):
    deep = "array<" * depth + "u32, 2>" + ", 1>" * (depth - 2) + ", 3>"
    last = "[2]" + "[0]" * (depth - 2) + "[1]"
    kernel = device.kernel(f"""
        struct Holder {{ first: u32, deep: {deep} }}
        @group(0) @binding(0) var<storage, read_write> out: array<{deep}>;
        @group(0) @binding(1) var<storage, read_write> held: Holder;
        @group(0) @binding(2) var<storage> given: {deep};
        @compute @workgroup_size(1) fn main() {{
            out[1]{last} = given{last};
            held.deep{last} = 7;
        }}""")
    given = np.arange(6).reshape(3, *[1] * (depth - 2), 2).tolist()
    for out in device.zeros(12, np.uint32), device.zeros(2, kernel.bindings["out"].dtype):
        held = np.zeros(1, kernel.bindings["held"].dtype)
        kernel(out, held, given, groups=1)
        assert out.numpy().ravel().tolist() == [0] * 11 + [5]
        assert held["deep"].ravel().tolist() == [0] * 5 + [7]

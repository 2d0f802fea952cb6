"""Random race-free WGSL programs give what a NumPy model gives, and so agree on all devices.

A piece of a program is its text and a function that runs it on all threads at once, under a mask.
"""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

GROUP, GROUPS, DATA, LOCAL, COUNTERS = 16, 3, 20, 4, 5
THREADS = GROUP * GROUPS
IDS = np.arange(THREADS, dtype=np.uint32)


def signed(x):
    return x.view(np.int32).astype(np.int64)


def quotient(a, b):
    return (np.abs(a) // np.maximum(np.abs(b), 1) * np.sign(a) * np.where(b < 0, -1, 1)).astype(
        np.uint32
    )


def or_zero(rows, index):
    """Each thread's element of its own row, and zero outside it."""
    return rows[IDS, np.minimum(index, rows.shape[1] - 1)] * (index < rows.shape[1])


BINARY = {
    "({} + {})": np.add,
    "({} - {})": np.subtract,
    "({} * {})": np.multiply,
    "({} ^ {})": np.bitwise_xor,
    "({} / run({}))": lambda a, b: a // np.maximum(b, 1),
    "({} % run({}))": lambda a, b: a % np.maximum(b, 1),
    "({} << run({}))": lambda a, b: a << (b & 31),
    "u32(i32({}) >> run({}))": lambda a, b: (signed(a) >> (b & 31)).astype(np.uint32),
    "u32(i32({}) / i32(run({})))": lambda a, b: quotient(signed(a), signed(b)),
    "u32(i32({}) < i32({}))": lambda a, b: (signed(a) < signed(b)).astype(np.uint32),
    "max(vec2({}, {}), vec2(3u)).yx[0]": lambda a, b: np.maximum(b, 3),
    "u32(f32({} & 0xfff) * f32({} & 0xff))": lambda a, b: (a & 0xFFF) * (b & 0xFF),
}


def combine(form, a, b):
    return form.format(a[0], b[0]), lambda m: BINARY[form](a[1](m), b[1](m))


def read(name, index):
    return f"{name}[{index[0]} % 24]", lambda m: or_zero(getattr(m, name), index[1](m) % 24)


def literal(n):
    return f"run({n}u)", lambda m: np.full(THREADS, n, np.uint32)


def variable(n):
    return f"v[{n}]", lambda m: m.v[:, n].copy()


expressions = st.recursive(
    st.sampled_from([0, 1, 2, 7, 32, 2**31, 2**32 - 1]).map(literal)
    | st.integers(0, LOCAL - 1).map(variable)
    | st.just(("id", lambda m: IDS)),
    lambda inner: (
        st.builds(combine, st.sampled_from(list(BINARY)), inner, inner)
        | st.builds(read, st.sampled_from(["data", "v"]), inner)
    ),
    max_leaves=5,
)


def sequence(pieces):
    def run(m, on):
        for _, piece in pieces:
            on = piece(m, on)
        return on

    return "\n".join(text for text, _ in pieces), run


def assign(index, value, through_pointer):
    def run(m, on):
        at, new = index[1](m) % 6, value[1](m)
        changed = on & (at < LOCAL)
        m.v[changed, at[changed]] = m.v[changed, at[changed]] * 3 + new[changed]
        return on

    place = f"v[{index[0]} % 6]"
    text = (
        f"stir(&{place}, {value[0]});"
        if through_pointer
        else f"{place} = {place} * 3 + {value[0]};"
    )
    return text, run


def count(index, value):
    def run(m, on):
        at = index[1](m) % 7
        np.add.at(m.counters, at[on & (at < COUNTERS)], value[1](m)[on & (at < COUNTERS)])
        return on

    return f"atomicAdd(&counters[{index[0]} % 7], {value[0]});", run


def branch(test, first, second, as_switch):
    def run(m, on):
        taken = test[1](m) % 3 != 1
        return first[1](m, on & taken) | second[1](m, on & ~taken)

    if as_switch:
        return (
            f"switch {test[0]} % 3 {{ case 0u, 2u {{ {first[0]} }} default {{ {second[0]} }} }}",
            run,
        )
    return f"if {test[0]} % 3 != 1 {{ {first[0]} }} else {{ {second[0]} }}", run


def repeat(rounds, body, test, leave, rest):
    def run(m, on):
        going, end = on, rounds[1](m) % 4
        for k in range(3):
            going = going & (k < end)
            body[1](m, going)
            leaving = test[1](m) % 4 == k
            rest[1](m, going & ~leaving)
            going = going & ~leaving if leave == "break" else going
        return on

    head = f"let end = {rounds[0]} % 4; for (var k = 0u; k < end; k++)"
    return f"{{ {head} {{ {body[0]} if {test[0]} % 4 == k {{ {leave}; }} {rest[0]} }} }}", run


def exchange(value, source, target):
    def run(m, on):
        tiles = value[1](m).reshape(GROUPS, GROUP).repeat(GROUP, 0)
        m.v[:, target] ^= or_zero(tiles, source[1](m) % 20)
        return on

    return (
        f"tile[id % {GROUP}] = {value[0]}; workgroupBarrier();"
        f"v[{target}] ^= tile[{source[0]} % 20]; workgroupBarrier();"
    ), run


def together(body, rounds):
    """A loop that all the threads of a group go round equally often, so it may hold barriers."""
    return f"for (var r = 0; r < {rounds}; r++) {{ {body[0]} }}", sequence([body] * rounds)[1]


statements = st.recursive(
    st.builds(assign, expressions, expressions, st.booleans())
    | st.builds(count, expressions, expressions),
    lambda inner: (
        st.builds(branch, expressions, inner, inner, st.booleans())
        | st.builds(
            repeat, expressions, inner, expressions, st.sampled_from(["break", "continue"]), inner
        )
    ),
    max_leaves=4,
)
exchanges = st.builds(exchange, expressions, expressions, st.integers(0, LOCAL - 1))
phases = st.lists(statements | statements | exchanges, min_size=3, max_size=4).map(sequence)
programs = st.lists(st.builds(together, phases, st.integers(1, 3)), min_size=3, max_size=3).map(
    sequence
)


@settings(
    max_examples=8,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(programs)
@pytest.mark.without_debug
def test_a_random_program_matches_its_model(device, program):
    text, run = program
    kernel = device.kernel(f"""
        @group(0) @binding(0) var<storage> data: array<u32>;
        @group(0) @binding(1) var<storage, read_write> results: array<array<u32, {LOCAL}>>;
        @group(0) @binding(2) var<storage, read_write> counters: array<atomic<u32>>;
        var<workgroup> tile: array<u32, {GROUP}>;
        // Keeps a value from being a constant, for which a division by zero would be an error.
        fn run(x: u32) -> u32 {{ return x; }}
        fn stir(place: ptr<function, u32>, x: u32) {{ *place = *place * 3 + x; }}
        @compute @workgroup_size({GROUP}) fn main(@builtin(global_invocation_id) at: vec3u) {{
            let id = at.x;
            var v = results[id];
            {text}
            results[id] = v;
        }}""")
    rng = np.random.default_rng(5)
    data = rng.integers(0, 2**32, DATA, np.uint32)
    results = rng.integers(0, 2**32, (THREADS, LOCAL), np.uint32)
    counters = np.zeros(COUNTERS, np.uint32)
    model = SimpleNamespace(
        data=np.tile(data, (THREADS, 1)), v=results.copy(), counters=counters.copy()
    )
    run(model, np.ones(THREADS, bool))
    kernel(data=data, results=results, counters=counters, threads=THREADS)
    np.testing.assert_array_equal(results, model.v, text)
    np.testing.assert_array_equal(counters, model.counters, text)

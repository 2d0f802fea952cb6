"""WGSL that browsers accept and naga alone does not."""

import numpy as np
import pytest

from helpers import needs

OUT = "@group(0) @binding(0) var<storage, read_write> out: array<i32>;\n"
MAIN = "@compute @workgroup_size(1) fn main()"


def run(device, source, first, *arguments, groups=1):
    out = np.array(first, np.int32)
    device.kernel(source)(out, *arguments, groups=groups)
    return out.tolist()


def test_pointers_to_any_memory_are_parameters(device):
    source = f"""requires unrestricted_pointer_parameters; {OUT}
        struct Cell {{ tag: i32, pair: vec2i }}
        struct Table {{ hits: atomic<i32>, cells: array<Cell> }}
        @group(0) @binding(1) var<storage, read_write> table: Table;
        @group(0) @binding(2) var<uniform> given: Cell;
        var<workgroup> tile: array<Cell, 2>;
        var<private> own: array<i32, 2>;
        fn swap(a: ptr<storage, i32, read_write>, b: ptr<workgroup, i32>) {{
            let t = *a; *a = *b; *b = t;
        }}
        fn swap_tag(a: ptr<storage, i32, read_write>, cell: ptr<workgroup, Cell>) {{
            swap(a, &cell.tag);
        }}
        fn last(cells: ptr<storage, array<Cell>, read_write>) -> i32 {{
            return cells[arrayLength(cells) - 1].pair.y;
        }}
        fn count(table: ptr<storage, Table, read_write>) -> i32 {{
            return atomicAdd(&table.hits, last(&table.cells));
        }}
        fn read(pair: ptr<uniform, vec2i>) -> i32 {{ return pair.y; }}
        fn bump(p: ptr<private, i32>, q: ptr<function, i32>) {{ *p += 1; *q += *p; }}
        fn never_called(p: ptr<workgroup, i32>) {{ *p = 1; }}
        {MAIN} {{
            var i = out[0];
            let chosen = &out[i];
            i = 2;
            swap_tag(chosen, &tile[u32(i) - 1]);
            swap(&out[i], &tile[1].tag);
            out[3] = count(&table) + count(&table) + read(&given.pair);
            var grid: array<array<i32, 2>, 3>;
            bump(&own[1], &grid[i][1]);
            bump(&own[i - 1], &grid[2][i - 1]);
            out[4] = grid[2][1] * 10 + tile[1].tag;
        }}"""
    table = np.int32([100, 0, 0, 0, 0, 0, 0, 0, 0, 7])
    got = run(device, source, [1, 5, 6, 0, 0], table.view(np.uint8), {"tag": 0, "pair": (0, 1000)})
    assert got == [1, 0, 5, 100 + 107 + 1000, 36]
    assert table[0] == 114


@pytest.mark.without_debug
def test_a_pointer_outside_its_array_drops_writes(device):
    source = f"""{OUT}
        fn local(p: ptr<function, i32>) -> i32 {{ *p = 9; return *p; }}
        fn stored(p: ptr<storage, i32, read_write>) -> i32 {{ *p = 9; return *p; }}
        {MAIN} {{
            var a = array(1, 2);
            out[0] = local(&a[out[0]]) + stored(&out[out[0]]) + a[0] + a[1];
        }}"""
    assert run(device, source, [5]) == [3]


def test_textures_are_parameters(device):
    source = f"""{OUT}
        @group(0) @binding(1) var a: texture_storage_2d<r32sint, write>;
        @group(0) @binding(2) var b: texture_storage_2d<r32sint, write>;
        fn put(t: texture_storage_2d<r32sint, write>, v: i32) {{
            textureStore(t, vec2(0), vec4(v));
        }}
        {MAIN} {{ put(a, out[0]); let other = b; put(other, 4); }}"""
    textures = [device.texture(np.zeros((1, 1), np.int32)) for _ in range(2)]
    run(device, source, [3], *textures)
    assert [texture.numpy().item() for texture in textures] == [3, 4]


@pytest.mark.without_debug
def test_a_let_is_no_constant(device):
    source = f"""{OUT}const PAIR = vec2(3i, 4i);
        {MAIN} {{
            let zero = 0;
            let far = 33u;
            let minus = -1;
            let none = vec2i();
            let pair = PAIR;
            var a = array(1, 2);
            let b = array(3, 4);
            let v = vec2(5, 6);
            out[0] = 7 / zero + 7 % zero + (vec2(8) / zero).x + (vec2(1) / none).y;
            out[1] = (vec2(8, 8) / vec2(out[1], 0)).x;
            out[2] = (out[2] << far) + (vec2(8) >> vec2(far, 1)).x;
            a[far] = 9;
            out[3] = a[far] + a[minus] + b[far] + v[far] + a[0] + b[zero];
            out[3] /= zero;
            let joined = vec4(none, pair);
            out[4] = joined.y + joined.z * 10;
        }}"""
    assert run(device, source, [0, 2, 1, 0, 0]) == [16, 4, 6, 4, 30]


def test_a_function_may_end_where_no_path_leads(device):
    source = f"""{OUT}
        fn in_loop(n: i32) -> i32 {{ var i = n; loop {{ if i > 7 {{ return i; }} i++; }} }}
        fn in_branch(n: i32) -> i32 {{
            if n < 0 {{ return 0; }} else {{
                loop {{ switch n {{ case 1, 2 {{ break; }} default {{ return 5; }} }} return 6; }}
            }}
        }}
        fn dead_code() -> i32 {{ return 1; out[0] = 0; }}
        {MAIN} {{ out[0] = in_loop(out[0]) * 100 + in_branch(2) * 10 + dead_code(); }}"""
    assert run(device, source, [3]) == [861]


def test_lanes_may_be_signed_and_groups_flat_or_not(device):
    needs(device, "subgroups")
    source = f"""enable subgroups; requires subgroup_id; {OUT}
        const THIRD = 2i;
        @compute @workgroup_size(32, 2) fn main(
            @builtin(subgroup_invocation_id) lane: u32,
            @builtin(subgroup_id) group: u32,
            @builtin(local_invocation_index) i: u32,
        ) {{
            let x = i32(lane) + 1;
            let all = subgroupShuffleXor(x, 1) + subgroupBroadcast(x, THIRD) * 10
                + subgroupShuffle(x, 3 ^ i32(lane)) * 100 + quadBroadcast(x, 0) * 1000;
            if i < 4 {{ out[lane] = all + i32(group); }}
        }}"""
    assert run(device, source, [0] * 4) == [1432, 1331, 1234, 1133]


def test_diagnostics_are_accepted_everywhere(device):
    source = f"""diagnostic(off, subgroup_uniformity); diagnostic(warning, some.rule); {OUT}
        @diagnostic(off, derivative_uniformity) {MAIN} @diagnostic(info, derivative_uniformity) {{
            @diagnostic(off, derivative_uniformity) if out[0] == 1 {{ out[0] = 2; }}
            @diagnostic(off, subgroup_uniformity) for (var i = 0; i < 2; i++)
            @diagnostic(off, derivative_uniformity) {{ out[0] *= 3; }}
        }}"""
    assert run(device, source, [1]) == [18]


def test_uniforms_may_have_the_layout_of_storage(device):
    if device.backend == "vulkan":
        needs(device, "scalar_layout")
    source = f"""requires uniform_buffer_standard_layout; {OUT}
        struct Inner {{ a: i32 }}
        struct Given {{ first: i32, inner: Inner, list: array<i32, 3>, last: i32 }}
        @group(0) @binding(1) var<uniform> given: Given;
        {MAIN} {{ out[0] = given.inner.a * 100 + given.list[out[0]] * 10 + given.last; }}"""
    assert run(device, source, [2], device.array(np.arange(6, dtype=np.int32)).view(np.uint8)) == [
        145
    ]


def test_swizzles_are_assigned(device):
    source = f"""requires swizzle_assignment; {OUT}
        fn turn(p: ptr<function, vec4i>) {{ p.xy = p.yx; }}
        {MAIN} {{
            var v = vec4(1, 2, 3, 4);
            var f = array(vec3f(), vec3f());
            turn(&v);
            for (var i = 0; i < 2; v.wz *= 1 + 1) {{ i++; }}
            v.wzx.zx += vec2(100, 200);
            f[out[0]].bg = vec2(5, 6);
            out[0] = v.x; out[1] = v.y; out[2] = v.z; out[3] = v.w;
            out[4] = i32(dot(f[1], vec3(100, 10, 1)));
        }}"""
    assert run(device, source, [1, 0, 0, 0, 0]) == [102, 1, 12, 216, 65]


def test_linear_indices(device):
    source = f"""requires linear_indexing; {OUT}
        override HEIGHT = 3;
        struct Ids {{
            @builtin(workgroup_index) group: u32,
            @builtin(global_invocation_id) id: vec3u,
        }}
        @compute @workgroup_size(2, HEIGHT)
        fn main(ids: Ids, @builtin(global_invocation_index) i: u32) {{
            out[i] = i32(ids.group * 1000 + dot(ids.id, vec3(1, 10, 100)));
        }}"""
    z, y, x = np.indices((2, 6, 8))
    expected = (x // 2 + y // 3 * 4 + z * 8) * 1000 + x + y * 10 + z * 100
    assert run(device, source, np.zeros(96), groups=(4, 2, 2)) == expected.ravel().tolist()


def test_integer_dot_products(device):
    source = f"""{OUT}{MAIN} {{
        let x = u32(out[0]) * 0x01020304u;
        let v = vec2(out[1]);
        out[0] = dot4I8Packed(x, 2u) + dot4I8Packed(x, 0xffu) + i32(dot4U8Packed(x, x));
        out[1] = max(dot(v, v), 0);
    }}"""
    assert run(device, source, [1, 40000]) == [8 - 4 + 30, 0]


def test_workgroup_memory_holds_bools(device):
    source = f"""{OUT}var<workgroup> flags: array<bool, 16>;
        @compute @workgroup_size(16) fn main(@builtin(local_invocation_index) i: u32) {{
            flags[i] = (out[i] & 4) == 0;
            workgroupBarrier();
            out[i] = i32(flags[15 - i]);
        }}"""
    assert run(device, source, range(16)) == [int(i & 4 == 0) for i in range(15, -1, -1)]


def test_an_alias_is_the_type_that_it_names(device):
    source = f"""{OUT}
        const N = 2;
        alias Pair = vec2i;
        alias Rows = array<Pair, i32(mix(1.0, 3.0, 0.5))>;
        alias Plain = array<vec2<i32>, N>;
        struct Holder {{ Pair: Pair, rows: Rows }}
        fn total(rows: array<vec2i, 2>) -> i32 {{ return rows[0].x--rows[1].y; }}
        {MAIN} {{
            var a: Rows = array(vec2(out[0]), Pair(3, 4));
            var b: Plain = a;
            var c = Holder(a[0], b);
            a = c.rows;
            let N = 7;
            var d: Plain;
            out[0] = total(a) + c.Pair.y * 10 + d[1].x + N * 100;
        }}"""
    assert run(device, source, [1]) == [715]


def test_a_storage_texture_counts_its_layers(device):
    source = f"""{OUT}@group(0) @binding(1) var t: texture_storage_2d_array<r32sint, write>;
        {MAIN} {{ out[0] = i32(textureNumLayers(t)); }}"""
    texture = device.texture(np.zeros((3, 2, 2), np.int32), dimension="2d_array")
    assert run(device, source, [0], texture) == [3]

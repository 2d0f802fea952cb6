"""Buffer addresses: pointers inside values and buffers, in each language that has them."""

import gc
import threading

import numpy as np
import pytest

import kernlet as kl

NODE = np.dtype([("left", "u8"), ("right", "u8"), ("value", "i4"), ("spare", "i4")])

GLSL = """#version 450
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(local_size_x = 8) in;
layout(buffer_reference) buffer Node;
layout(buffer_reference, buffer_reference_align = 8) buffer Node {
    Node left, right; int value, spare;
};
layout(buffer_reference) buffer Floats { float at[]; };
layout(buffer_reference) buffer Counter { int n; };
#define i gl_GlobalInvocationID.x
#define is_null(p) (uint64_t(p) == 0)
"""
SLANG = """
struct Node { Node* left; Node* right; int value; int spare; };
#define KERNEL [shader("compute")] [numthreads(8, 1, 1)] void main
#define ID uint i : SV_DispatchThreadID
"""
MSL = """#include <metal_stdlib>
using namespace metal;
struct Node { device Node* left; device Node* right; int value, spare; };
#define ID uint i [[thread_position_in_grid]]
"""

# Each thread adds up the tree at its root. A list is a tree with no right branches.
TOTAL = {
    "glsl": GLSL
    + """
    layout(binding = 0) readonly buffer A { Node roots[]; };
    layout(binding = 1) buffer B { int sums[]; };
    void main() {
        Node stack[32];
        int depth = 0, sum = 0;
        for (Node at = roots[i]; !is_null(at) || depth > 0;) {
            if (is_null(at)) { at = stack[--depth]; }
            sum += at.value;
            if (!is_null(at.right)) { stack[depth++] = at.right; }
            at = at.left;
        }
        sums[i] = sum;
    }""",
    "slang": SLANG
    + """
    StructuredBuffer<Node*> roots;
    RWStructuredBuffer<int> sums;
    KERNEL(ID) {
        Node* stack[32];
        int depth = 0, sum = 0;
        for (Node* at = roots[i]; at != nullptr || depth > 0;) {
            if (at == nullptr) { at = stack[--depth]; }
            sum += at->value;
            if (at->right != nullptr) { stack[depth++] = at->right; }
            at = at->left;
        }
        sums[i] = sum;
    }""",
    "msl": MSL
    + """
    struct Root { device Node* node; };
    kernel void total(const device Root* roots, device int* sums, ID) {
        device Node* stack[32];
        int depth = 0, sum = 0;
        for (device Node* at = roots[i].node; at || depth > 0;) {
            if (!at) { at = stack[--depth]; }
            const Node node = *at;
            sum += node.value;
            if (node.right) { stack[depth++] = node.right; }
            at = node.left;
        }
        sums[i] = sum;
    }""",
}

# y[i] += a * x[i], and a count of the threads.
SAXPY = {
    "glsl": GLSL
    + """
    layout(push_constant) uniform P { Floats x, y; Counter count; float a; } p;
    void main() { p.y.at[i] += p.a * p.x.at[i]; atomicAdd(p.count.n, 1); }""",
    "slang": SLANG
    + """
    struct P { float* x; float* y; Atomic<int>* count; float a; };
    ConstantBuffer<P> p;
    KERNEL(ID) { p.y[i] += p.a * p.x[i]; p.count->add(1); }""",
    "msl": MSL
    + """
    struct P {
        const device float* x [[id(0)]]; device float* y [[id(1)]];
        device atomic_int* count; float a;
    };
    kernel void saxpy(constant P& p, ID) {
        p.y[i] += p.a * p.x[i];
        atomic_fetch_add_explicit(p.count, 1, memory_order_relaxed);
    }""",
}

# Makes a list of the nodes of one bound buffer, from the last to the first.
LINK = {
    "glsl": GLSL
    + """
    layout(push_constant) uniform P { Node nodes; };
    void main() { nodes[i].left = i == 0 ? Node(uint64_t(0)) : nodes + (i - 1); }""",
    "slang": SLANG
    + """
    KERNEL(ID, uniform Node* nodes) {
        nodes[i].left = i == 0 ? (Node*)nullptr : nodes + (i - 1);
    }""",
    "msl": MSL
    + "kernel void link(device Node* nodes, ID) { nodes[i].left = i ? &nodes[i - 1] : nullptr; }",
}


@pytest.fixture(params=["glsl", "slang", "msl"])
def language(request):
    return request.param


def node(device, value, left=None, right=None):
    below = [each.address if each is not None else 0 for each in (left, right)]
    return device.array(np.array([(*below, value, 0)], NODE))


def totals(kernel, addresses):
    device = kernel.device
    roots = device.array(np.array(addresses, np.uint64)).view(np.uint8)
    sums = device.zeros(len(addresses), np.int32)
    kernel(roots, sums, threads=len(addresses))
    return sums.numpy().tolist()


def churn(device):
    """Frees some buffers with addresses, and fills their memory again."""
    for _ in range(3):
        assert all(node(device, -(10**6)).address for _ in range(5))
        device.empty(6, np.int32).fill(-1)


def test_a_linked_list_holds_while_other_buffers_come_and_go(device, language):
    kernel = device.kernel(TOTAL[language])
    nodes = []
    for value in range(1, 41):
        nodes.append(node(device, value, nodes[-1] if nodes else None))
        churn(device)
    addresses = [each.address for each in nodes]
    for _ in range(2):
        assert totals(kernel, addresses) == np.cumsum(np.arange(1, 41)).tolist()
        churn(device)


def test_a_tree_in_views_of_several_buffers(device, language):
    count, values = 255, np.random.default_rng(1).integers(-99, 99, 255)
    pools = [device.zeros(count // 3, NODE) for _ in range(3)]
    addresses = [pools[k % 3][k // 3 :].address for k in range(count)]
    records = np.zeros(count, NODE)
    records["value"] = values
    records["left"][:127], records["right"][:127] = addresses[1::2], addresses[2::2]
    for k, pool in enumerate(pools):
        pool.write(records[k::3])
        churn(device)
    expected = values.copy()
    for k in reversed(range(127)):
        expected[k] += expected[2 * k + 1] + expected[2 * k + 2]
    assert totals(device.kernel(TOTAL[language]), addresses) == expected.tolist()


def test_a_kernel_links_nodes_for_a_later_one(device, language):
    records = np.zeros(24, NODE)
    records["value"] = np.arange(24)
    nodes = device.array(records)
    device.kernel(LINK[language])(nodes.view(np.uint8), threads=24)
    assert nodes.numpy()["left"].tolist() == [0] + [nodes[k:].address for k in range(23)]
    assert totals(device.kernel(TOTAL[language]), [nodes[23:].address]) == [276]


def test_an_address_in_no_live_buffer_reads_zero(device, language):
    kernel = device.kernel(TOTAL[language])
    tail, pair = node(device, 100), device.array(np.array([(0, 0, 7, 0)] * 2, NODE))
    head = node(device, 1, tail)
    stale = tail.address
    assert totals(kernel, [head.address]) == [101]
    del tail
    gc.collect()
    heirs = [node(device, 1000) for _ in range(8)]
    assert stale not in [each.address for each in heirs]
    wild = [stale, 8, 2**63, 2**64 - 8, 0x7F12_3456_7000, pair.address - 24, pair.address + 48]
    assert totals(kernel, [head.address, pair.address + 24, *wild]) == [1, 7] + [0] * len(wild)


def saxpy_arguments(device, n=16):
    x, y = device.array(np.arange(n, dtype=np.float32)), device.array(np.ones(n, np.float32))
    return {"x": x, "y": y, "count": device.zeros(1, np.int32), "a": 2}


def test_buffers_inside_a_value(device, language):
    p = saxpy_arguments(device, 20)
    kernel = device.kernel(SAXPY[language])
    kernel(p, threads=13)
    assert p["y"].numpy().tolist() == [1 + 2 * k for k in range(13)] + [1] * 7
    assert p["count"].item() == 13
    # Views, a plain address, a buffer that only the call holds, and a null pointer.
    kernel(
        {**p, "x": device.array(np.ones(3, np.float32))[1:], "y": p["y"][18:].address}, threads=2
    )
    kernel({**p, "x": None, "count": None}, threads=20)
    assert p["y"].numpy()[-3:].tolist() == [1, 3, 3]


def test_a_write_past_the_end_is_dropped(device, language):
    p = saxpy_arguments(device)
    neighbours = [device.zeros(64) for _ in range(4)]
    device.kernel(SAXPY[language])({**p, "x": device.array(np.ones(512, np.float32))}, threads=512)
    assert p["y"].numpy().tolist() == [3] * 16
    assert not any(each.numpy().any() for each in neighbours)


def test_the_host_stays_in_order_with_a_buffer_that_is_only_pointed_at(device, language):
    n = 1 << 18
    p = saxpy_arguments(device, n)
    by_address = {**p, "x": p["x"].address, "y": p["y"].address}
    kernel = device.kernel(SAXPY[language])
    for value in range(1, 6):
        p["x"].write(np.full(n, value, np.float32))
        kernel(by_address, threads=n)
    assert (p["y"].numpy() == 31).all()


def test_a_graph_keeps_what_its_values_point_at(device, language):
    p = saxpy_arguments(device)
    kernel, y = device.kernel(SAXPY[language]), p["y"]
    with device.record() as graph:
        kernel(p, threads=16)
        kernel(p, threads=16)
    del p
    gc.collect()
    churn(device)
    graph()
    assert y.numpy().tolist() == [1 + 4 * k for k in range(16)]


def test_a_graph_follows_addresses_that_are_newer_than_itself(device, language):
    roots, sums = device.zeros(1, np.uint64), device.zeros(1, np.int32)
    kernel = device.kernel(TOTAL[language])
    with device.record() as graph:
        kernel(roots.view(np.uint8), sums, threads=1)
    for value in (5, 6):
        leaf = node(device, value)
        roots.write([leaf.address])
        graph()
        assert sums.item() == value


def test_threads_take_and_free_addresses_at_once(device):
    kernel, found = device.kernel(TOTAL["glsl"]), {}

    def work(k):
        def total(value):
            leaf = node(device, value)
            return totals(kernel, [leaf.address])[0]

        found[k] = [total(100 * k + j) for j in range(40)]

    threads = [threading.Thread(target=work, args=(k,)) for k in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == {k: list(range(100 * k, 100 * k + 40)) for k in range(4)}


def test_a_pointer_may_lead_into_a_bound_buffer(device):
    source = """
    layout(binding = 0) buffer A { float x[]; };
    layout(push_constant) uniform P { Floats same; };
    void main() { x[i] = 1; same.at[i] += 2; x[i] *= 5; }"""
    x = device.zeros(8)
    device.kernel(GLSL + source)(x, x, threads=8)
    assert x.numpy().tolist() == [15] * 8


def test_msl_compares_a_loaded_pointer_with_an_argument(device):
    source = "kernel void f(device Node* n, ID) { n[i].value = n[i].left == &n[2]; }"
    nodes = device.zeros(4, NODE)
    nodes.write(np.array([(nodes[k:].address, 0, 9, 0) for k in (3, 2, 1, 2)], NODE))
    device.kernel(MSL + source)(nodes.view(np.uint8), threads=4)
    assert nodes.numpy()["value"].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    "source",
    [
        GLSL
        + """layout(push_constant) uniform P { uint64_t where; };
        void main() { Floats(where).at[i] = i; }""",
        GLSL
        + """#extension GL_EXT_buffer_reference_uvec2 : require
        layout(push_constant) uniform P { uvec2 where; };
        void main() { Floats(where).at[i] = i; }""",
        MSL
        + """struct P { ulong where; };
        kernel void f(constant P& p, ID) { ((device float*)p.where)[i] = i; }""",
    ],
    ids=["uint64_t", "uvec2", "ulong"],
)
def test_an_address_as_an_integer(device, source):
    y = device.zeros(8)
    device.kernel(source)([y] if "kernel" in source else y, threads=8)
    assert y.numpy().tolist() == list(range(8))


def test_every_layout_behind_a_pointer(device):
    source = """
    #extension GL_EXT_scalar_block_layout : require
    struct Pair { vec3 v; float w[2]; };
    layout(buffer_reference, scalar, buffer_reference_align = 4) buffer Data {
        float first; mat2x3 columns; layout(row_major) mat2x3 rows; Pair pairs[];
    };
    layout(push_constant) uniform P { Data from, to; };
    void main() {
        to.columns = from.rows;
        to.rows[i] = from.columns[i];
        to.pairs[1 - i] = from.pairs[i];
        to.first = from.rows[1][2] + from.rows[0].y;
    }"""
    data = np.arange(23, dtype=np.float32)
    to = device.zeros(23)
    device.kernel(GLSL + source)({"from": device.array(data), "to": to}, threads=2)
    columns, rows = data[1:7].reshape(2, 3), data[7:13].reshape(3, 2)
    expected = [rows[2, 1] + rows[1, 0], *rows.T.flat, *columns.T.flat, *data[18:], *data[13:18]]
    assert to.numpy().tolist() == expected


def test_a_misaligned_address_is_an_error(device, language):
    p = saxpy_arguments(device)
    with pytest.raises(kl.KernelError, match="multiple of 4 bytes"):
        device.kernel(SAXPY[language])({**p, "y": p["y"].address + 2}, threads=4).wait()
    assert p["y"].numpy().tolist() == [1] * 16


def test_debug_reports_a_bad_pointer(device, language):
    p = saxpy_arguments(device)
    kernel = device.kernel(SAXPY[language], debug={"bounds"})
    line = 1 + [" += p.a" in each for each in SAXPY[language].splitlines()].index(True)
    kernel(p, threads=16).wait()
    for x, text in [(None, "a null pointer"), (p["x"][1:], "no live buffer")]:
        with pytest.raises(kl.KernelError, match=text) as caught:
            kernel({**p, "x": x}, threads=16).wait()
        assert (caught.value.kind, caught.value.line) == ("bounds", line)


def test_what_a_pointer_refuses(device, language):
    p, kernel = saxpy_arguments(device), device.kernel(SAXPY[language])
    with pytest.raises(kl.ArgumentError, match=r"'p.x' .* holds float64"):
        kernel({**p, "x": device.zeros(4, np.float64)}, threads=1)
    with pytest.raises(kl.ArgumentError, match=r"(?s)'p.x' .*Pass a buffer, its address or None"):
        kernel({**p, "x": np.zeros(4, np.float32)}, threads=1)
    with pytest.raises(kl.ArgumentError, match=r"'p.a' .* is a buffer"):
        kernel({**p, "a": p["x"]}, threads=1)
    for other in set(kl.devices()) - {device.id}:
        with pytest.raises(kl.ArgumentError, match="one device"):
            kernel({**p, "x": kl.Device(other).zeros(4)}, threads=1)

"""C++'s finer points. Each value follows from the standard, or where it is silent from Metal's."""

import numpy as np
import pytest

import kernlet as kl
from msl_cases import HEADER, assert_values


def test_operators_keep_their_meaning(device):
    declarations = """
        enum { FLAG = 3 };
        enum class Mode : uchar { a = 1, b = 200 };
        constexpr Mode operator|(Mode x, Mode y) { return Mode(uchar(x) | uchar(y)); }
        struct Fields { uint scale : 4; int low : 5; uint rest : 23; ulong wide : 40; };
        struct Writer { uint bits; thread Writer& operator<<(uint d) { bits = bits * 16 + d;
            return *this; } };
        struct Ratio { int n; friend Ratio operator/(Ratio a, int b) { return {a.n - b}; } };
        template <class T> thread const T& larger(thread const T& a, thread const T& b) {
            return a < b ? b : a; }
        int same(int x) { return x; }"""
    cases = {
        "FLAG << (one + 3)": 48,
        "int(Mode(one) | Mode::b)": 201,
        "Fields f = {uint(one + 1)}; int x = -7 * one; return int2(x / f.scale, x % f.scale);": [
            -3,
            -1,
        ],
        "Fields f = {}; f.low = 15 + one; f.scale -= one; return int3(f.low, f.scale, f.rest);": [
            -16,
            15,
            0,
        ],
        "Fields f = {}; f.wide = -one; return uint2(f.wide >> 32, f.rest);": [255, 0],
        "Writer w = {0}; w << one << 2; return w.bits;": 0x12,
        "(Ratio{7} / one).n": 6,
        "half a = 6 + one, b = 9; return larger(a, b);": 9,
        "half a = 1, b = 2; (one ? a : b) = 5; return half2(a, b);": [5, 2],
        "int i = 2048 + one; i += half(0); return i;": 2048,
        "float nan = float(one - 1) / (one - 1); int t = 1; t += nan; return int2(t, same(nan));": [
            0,
            0,
        ],
        "uchar a = 199 + one, b = 100; a += b; return int2(a, uchar(200) + b);": [44, 300],
        "short s = -one; ushort u = s; return int3(u >> 8, s >> 8, u == s);": [255, -1, 0],
        "int3(-one < 1u, -one < 1l, -long(one) < 1u)": [0, 1, 1],
        "bool b = one; b += 1; bool c = 0.25f * one; return int3(b, c, ~b);": [1, 1, -2],
        "int a = one; int b = (a++, a++, a * 10); return int2(a, b);": [3, 30],
        "int a = 0; bool b = one or ++a, c = not one and ++a; return int3(a, b, c);": [0, 1, 0],
        "int a[2] = {}, i = 0; a[i++] += one; return int3(a[0], a[1], i);": [1, 0, 1],
        "int a[3] = {4, 5, 6}; return one[a] + (a + 2)[-one];": 10,
        "int x = -7 * one; return int4(x / 2, x % 4, x / 7, x % 3);": [-3, -3, -1, -1],
        "long x = -7 * one; return int4(x / 2, x % 4, x / 7, ulong(x) % 10);": [-3, -3, -1, 9],
        "int x = INT_MAX; x += one; return x == INT_MIN;": 1,
        "int n = 0; for (int i = INT_MAX - one; i > 0; ++i) ++n; return n;": 2,
        "one ?: 5": 1,
        "int3(__builtin_popcount(7 * one), __builtin_clz(one), __builtin_ctz(8 * one))": [3, 31, 3],
    }
    assert_values(device, cases, declarations)


def test_objects_behave_as_in_cpp(device):
    declarations = """
        struct Base { int a = 1; int get() const { return a; } };
        struct Other { short b = 2; };
        struct Both : Base, Other { float c = 3; Both(int k) : Base{k} {} };
        struct Guard { thread int& log; int id; ~Guard() { log = log * 10 + id; } };
        struct Counted { int copies = 0; Counted() = default;
            Counted(thread const Counted& o) : copies(o.copies + 1) {} };
        union Bits { float f; uint u; uchar b[4]; half2 h; };
        struct Node { int value; thread Node* next; };
        struct Span { thread int *first, *last; thread int* begin() { return first;
            } thread int* end() { return last; } };
        template <class D> struct Shape { int twice() {
            return 2 * static_cast<thread D*>(this)->size(); } };
        struct Square : Shape<Square> { int side; int size() { return side * side; } };
        template <class... T> int digits(T... x) { int t = 0; ((t = 10 * t + x), ...); return t; }
        template <int N> int power(int x) { if constexpr (N == 0) return 1;
            else return x * power<N - 1>(x); }
        constexpr int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
        void halve(int n, thread int& steps) { if (n > 1) { ++steps; halve(n / 2, steps); } }
        int total(initializer_list<int> items) { int t = 0; for (int i : items) t += i; return t; }
        int by_value(Counted c) { return c.copies; }
        int add(int a, int b = 7) { return a + b; }
        int times(int a, int b) { return a * b; }
        int (*constant choices[])(int, int) = {add, times};
        int apply(int (*f)(int, int), int x) { return f(x, x); }
        constant int table[2][3] = {{1, 2, 3}, {4, 5, 6}};
        constant int* constant rows[] = {table[1], table[0]};
        constant char word[] = "metal";
        constant float computed = sqrt(6.25f);"""
    cases = {
        "Both x(one + 4); thread Other& o = x; return float3(x.get(), o.b, x.c);": [5, 2, 3],
        "Both xs[3] = {1, 2, 3}; thread Other* o = xs + one; "
        "return static_cast<thread Both*>(o)->a;": 2,
        "int log = 0; { Guard a{log, 1}, b{log, 2}; if (one) { Guard c{log, 3}; "
        "} } return log;": 321,
        "int log = 0; for (int i = 1; ; ++i) { Guard g{log, i}; if (i == one) continue; "
        "if (i > 2) break; } return log;": 123,
        "Counted a, b = a; Counted many[5]; return int2(by_value(b), many[one + 3].copies);": [
            2,
            0,
        ],
        "Bits x; x.f = one; x.b[one] = 1; return float3(x.u >> 8, x.b[3], x.h.y);": [
            0x3F8001,
            63,
            1.875,
        ],
        "Node c{3}, b{2, &c}, a{1, one ? &b : &c}; int t = 0;"
        "for (thread Node* n = &a; n; n = n->next) t = 10 * t + n->value; return t;": 123,
        "int a[4] = {1, 2, 3, 4}; for (thread int& x : Span{a + one, a + 3}) x = 0;"
        "return int4(a[0], a[1], a[2], a[3]);": [1, 0, 0, 4],
        "Square s; s.side = one + 2; return s.twice();": 18,
        "int4(digits(one, 2, 3), power<4>(one + 1), fibonacci(10), total({one, 2, 39}))": [
            123,
            16,
            55,
            42,
        ],
        "int steps = 0; halve(1000 * one, steps); return steps;": 9,
        "int4(add(one), apply(add, 2), apply(one ? times : add, 3), choices[one](4, 5))": [
            8,
            4,
            9,
            20,
        ],
        "int n = one; auto next = [=]() mutable { return ++n; }; next(); return int2(next(), n);": [
            3,
            1,
        ],
        "struct { int a; float b; } s = {one, 2}; auto& [a, b] = s; a += 4; "
        "return float2(s.a, b);": [
            5,
            2,
        ],
        "float4(table[one][one + 1], rows[one - 1][one], word[one], computed)": [6, 5, 101, 2.5],
        "int t = 0; switch (one + 1) { case 1: t += 1; case 2: t += 2; default: t += 4; break; "
        "case 9: t = 9; } return t;": 6,
        "int t = 0; if (int k = one + 1; k > 1) t = k; do { if (t) continue; t = 9; "
        "} while (false); return t;": 2,
        "int a = 1, b = 2; thread int* p[] = {&a, &b}; thread int** q = p + one; **q = 7; "
        "return int2(a, b);": [
            1,
            7,
        ],
        "int big[2000] = {5}; big[1500 * one] = 3; "
        "return big[one - 1] + big[1499 + one] + big[one];": 8,
        "float m[2][2] = {{1, 2}, {3, 4}}; thread float* p = &m[0][0]; return p[one + 2];": 4,
        "struct P { int x, y; }; P p = {.y = one}; return int2(p.x, p.y);": [0, 1],
        "volatile int v = one; v = v + 1; return v;": 2,
    }
    assert_values(device, cases, declarations)


def test_vectors_may_be_volatile_and_pointers_coherent(device):
    data = np.zeros((2, 4), np.int32)
    device.kernel(f"""{HEADER} kernel void run(volatile coherent device int4* v) {{
        v[0] = int4(1, 2, 3, 4);
        coherent device int* p = (coherent(device) device int*)v + 5;
        *p = v[0].w;
    }}""")(data, threads=1)
    assert data.tolist() == [[1, 2, 3, 4], [0, 4, 0, 0]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("int f(int n) { return n ? f(n - 1) + 1 : 0; }", "Recursion must end at compile time"),
        ("int g(int); int f(int n) { return g(n); }", "'g' is declared but never defined"),
        ("int f(int n) { int a[n]; a[0] = 1; return a[0]; }", "variable length"),
        (
            "struct S { int g() { return 1; } }; int f(int) { auto p = &S::g; return (S().*p)(); }",
            "methods",
        ),
        ("struct V { virtual int g() { return 1; } }; int f(int) { return V().g(); }", "virtual"),
        ("int f(int n) { return *new int(n); }", "new"),
        ("int f(int n) { return simd_shuffle(n); }", "simd_shuffle"),
        ("int f(int n) { return float4(n).xyzwx; }", "xyzwx"),
    ],
)
def test_what_no_kernel_can_do_is_refused_on_its_line(device, line, message):
    source = f"using namespace metal;\n{line}\nkernel void run(device int* x) {{ *x = f(*x); }}"
    with pytest.raises(kl.CompileError, match=message) as caught:
        device.kernel(source)
    assert f"2 | {line}" in str(caught.value) and "__" not in str(caught.value)

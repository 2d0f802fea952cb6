"""Random functions that mean the same in MSL and in C++, so that a C++ compiler is their oracle.

They mix loops, early exits, switches, arrays, structs, narrow integers, and pointers that change
the array or the buffer which they lead into.
"""

import ctypes
import random
import re
import subprocess

import numpy as np

THREADS, WORDS = 24, 8
SHARED = """
struct Mixed { uchar tiny; short narrow; uint words[3]; ulong wide; };
struct Cursor { thread uint* at; uint step; };
inline uint bump(thread uint& x, uint by) { if (by & 1) return x; x += by; return x ^ by; }
inline thread uint* either(bool first, thread uint* a, thread uint* b) { return first ? a : b; }
inline Mixed turned(Mixed m) { m.tiny += m.narrow; m.words[m.tiny % 3] ^= uint(m.wide); return m; }
inline uint search(const thread uint* in, uint n, uint bit) {
    for (const thread uint* p = in; p != in + n; ++p) if (*p >> bit % 32 & 1) return uint(p - in);
    return 77;
}
"""
START = """
    uint a = in[0], b = in[1], c = in[2] % 5, d = 0, own[4] = {a, 1, 2, 3}, more[4] = {};
    int s = int(in[3]); long w = s; char ch = char(a); bool flag = b & 4;
    Mixed m = {uchar(a), short(b), {1, 2, 3}, w * 3ul}, n = {};
    thread uint* p = own; device uint* q = out; Cursor cursor = {more, 1};
"""
END = """
    out[4] += a + 3 * b + 5 * c + 7 * d + 11 * uint(s) + uint(w) + uint(w >> 32) + ch + flag;
    for (int i = 0; i < 4; ++i) out[5] = 31 * out[5] + own[i] + 3 * more[i];
    out[6] += m.tiny + m.narrow + m.words[0] + 3 * m.words[1] + 5 * m.words[2] + uint(m.wide);
    out[7] += n.tiny + n.narrow + n.words[0] + 3 * n.words[1] + 5 * n.words[2] + uint(n.wide);
"""


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.counters = []

    def one_of(self, *forms):
        """Fills in a form: $e is an expression, $p a place, $c a condition and $k a constant."""
        first, *rest = self.random.choice(forms).split("$")
        makers = {"e": self.expression, "p": self.place, "c": self.condition, "k": self.constant}
        return first + "".join(makers[each[0]]() + each[1:] for each in rest)

    def constant(self):
        return str(self.random.choice([0, 1, 2, 3, 4, 7, 8, 31, 255, 256, 65535, 2**31 - 1]))

    def place(self):
        index = self.random.choice([*self.counters, "c", "a", "1", "2"])
        return self.one_of(
            *["a", "b", "c", "d", "s", "w", "ch", "*p", "*q", "*cursor.at"],
            *["m.tiny", "m.narrow", "m.wide", "n.narrow", f"m.words[{index} % 3u]"],
            *[f"{name}[{index} & 3]" for name in ["own", "more", "out", "spare"]],
            f"((thread uchar*)own)[{index} & 15]",
            f"((device ushort*)out)[{index} & 7]",
        )

    def expression(self):
        if self.random.random() < 0.55:
            return self.one_of("$p", "$p", "$k", *self.counters)
        return self.one_of(
            *[f"($e {operator} $e)" for operator in "+-*&|^"],
            *[
                f"({cast}($e) {shift} ($e & 31))"
                for cast in ("int", "uint")
                for shift in ("<<", ">>")
            ],
            *[f"($e {operator} (($e & 15) + 1))" for operator in "/%"],
            *[f"{cast}($e)" for cast in ["char", "ushort", "int", "uint", "long", "bool"]],
            *["($c ? $e : $e)", "(-$e)", "(~$e)", "search(own, 4, $e)", "uint(p == own)"],
        )

    def condition(self):
        return self.one_of(
            *["$e < $e", "$e >= $e", "$e & 1", "$e & 2", "$e % 3 == 0", "flag", "!flag"],
            *["($e & 1 && $e < $e)", "($e & 4 || $e == $e)"],
        )

    def loop(self, depth):
        i = f"i{len(self.counters)}"
        end = self.one_of("2", "3", "4", "int(in[4] % 4)", "int(in[5] % 6)")
        self.counters.append(i)
        body = self.block(depth - 1)
        self.counters.pop()
        return self.one_of(
            f"for (int {i} = 0; {i} < {end}; ++{i}) {body}",
            f"for (int {i} = {end}; {i}-- > 0;) {body}",
            f'_Pragma("unroll") for (short {i} = 0; {i} < {end}; {i}++) {body}',
            f"{{ int {i} = 0; do {body} while (++{i} < {end} && $c); }}",
            f"{{ int {i} = 0; while (true) {{ if (++{i} > {end}) break; {body} }} }}",
        )

    def statement(self, depth):
        kind = self.random.random() if depth else 1
        if kind < 0.2:
            return self.loop(depth)
        if kind < 0.4:
            other = self.random.choice(["", f" else {self.block(depth - 1)}"])
            return f"if ({self.condition()}) {self.block(depth - 1)}{other}"
        if kind < 0.46:
            labels = self.random.sample(["case 0", "case 1", "case 3", "case 4", "default"], 4)
            ends = ["", "break;", "break;"]
            arms = [f"{each}: {self.block(depth - 1)} {self.one_of(*ends)}" for each in labels]
            return f"switch (uint({self.expression()}) % 6) {{ {' '.join(arms)} }}"
        exits = ["if ($c) break;", "if ($c) continue;", "if ($c) { d++; break; }"]
        return self.one_of(
            *["$p = $e;", "$p += $e;", "$p ^= $e;", "($p)++;", "$p -= $k;", "flag = $c;"] * 2,
            *["p = either($c, own, more) + ($e & 3);", "p = &d;", "p = &m.words[1];"],
            *["q = ($c ? out : spare) + ($e & 3);", "q = spare + 1;", "cursor.at = p;"],
            *["{ uint by = $e; by = bump(*p, by); b += by; }", "n = turned(m);", "m = $c ? n : m;"],
            *["{ Cursor other = cursor; p = other.at; }", "if (($e & 15) == 3) return;"],
            *(exits if self.counters else []),
        )

    def block(self, depth, most=3):
        count = self.random.randint(1, most)
        return "{\n" + "\n".join(self.statement(depth) for _ in range(count)) + "\n}"


def function_for(seed, depth=3):
    head = f"void run{seed}(const device uint* in, device uint* out, device uint* spare)"
    return f"{head} {{ {START} {Writer(seed).block(depth, 6)} {END} }}\n"


def kernel_for(seed, function):
    return f"""{SHARED} {function}
        kernel void run(const device uint* in, device uint* out, device uint* spare,
                        uint i [[thread_position_in_grid]]) {{
            run{seed}(in + {WORDS} * i, out + {WORDS} * i, spare + {WORDS} * i);
        }}"""


def inputs():
    return np.random.default_rng(0).integers(0, 2**32, (3, THREADS, WORDS), np.uint32)


def expected_of(functions, folder):
    """For each seed, the three buffers after the C++ compiler's code has run."""
    types = "".join(f"using u{name} = unsigned {name};" for name in ["char", "short", "int"])
    # On Windows a long has 32 bits.
    types += "using Long = long long; using ulong = unsigned long long;"
    code = re.sub(r"\blong\b", "Long", f'{SHARED} extern "C" {{ {"".join(functions.values())} }}')
    source = types + re.sub(r"(?<=\d)ul\b", "ull", code)
    flags = ["-shared", "-fPIC", "-w", "-fwrapv", "-fsigned-char", "-Dthread=", "-Ddevice="]
    command = ["c++", "-std=c++17", *flags, "-x", "c++", "-", "-o", folder / "oracle.so"]
    subprocess.run(command, input=source, text=True, check=True)
    library = ctypes.CDLL(str(folder / "oracle.so"))
    results = {seed: inputs() for seed in functions}
    for seed, buffers in results.items():
        for rows in buffers.transpose(1, 0, 2):
            library[f"run{seed}"](*(ctypes.c_void_p(row.ctypes.data) for row in rows))
    return results

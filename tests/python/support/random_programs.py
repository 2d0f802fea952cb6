"""Random integer programs in WGSL, each with a Python function that does the same.

Every piece is a pair: its text, and a function of a thread's variables. A program is a few phases
with barriers between them. A thread writes only its own slot of workgroup memory, and reads others
only from the array that the phase before wrote, so nothing races.
"""

import random

THREADS, GROUPS, PHASES, INPUTS = 12, 3, 3, 8
EDGES = [0, 1, 2, 3, 7, 31, 32, 33, 255, 2**31 - 1, 2**31, 2**32 - 7, 2**32 - 1]
LENGTH = 4  # Of each small array and vector. Indices go a little past it.


def wrap(value, kind):
    value %= 2**32
    return value - 2**32 if kind == "i32" and value >= 2**31 else value


def quotient(a, b):
    if b == 0 or (a, b) == (-(2**31), -1):
        return a
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def remainder(a, b):
    return 0 if b == 0 or (a, b) == (-(2**31), -1) else a - quotient(a, b) * b


OPERATIONS = {
    "({} + {})": lambda a, b: a + b,
    "({} - {})": lambda a, b: a - b,
    "({} * {})": lambda a, b: a * b,
    "({} ^ {})": lambda a, b: a ^ b,
    "({} | ~{})": lambda a, b: a | ~b,
    "min({}, {})": min,
    "max(abs({}), {})": lambda a, b: max(a if a == -(2**31) else abs(a), b),
    "(countOneBits({}) + {})": lambda a, b: (a % 2**32).bit_count() + b,
    "dot(vec2({0}, 3), vec2(5, {1}))": lambda a, b: a * 5 + 3 * b,
}
# WGSL refuses some constants as the second operand of these.
GUARDED = {
    "({} / {})": quotient,
    "({} % {})": remainder,
    "({} << u32({}))": lambda a, b: a << b % 32,
    "({} >> u32({}))": lambda a, b: a >> b % 32,
}
COMPARISONS = {"<": int.__lt__, ">=": int.__ge__, "==": int.__eq__, "!=": int.__ne__}
# A type, a start, a test of the counter against a number below 3, and a step. A falling counter
# starts that much higher. Each loop has at most four rounds, even if that number changes.
COUNTERS = [
    *[("u32", 0, "{} <= {}", 1, int.__le__)] * 3,
    ("u32", 0, "{} <= {}", -1, int.__le__),
    ("i32", -(2**31), "{} < i32({})", -1, int.__lt__),
    ("u32", 2**32 - 2, "{} > {}", 1, int.__gt__),
    ("i32", 2**31 - 2, "{} >= i32({})", 1, int.__ge__),
]


def at(items, index):
    return items[index] if index < len(items) else 0


def run(steps, thread):
    """Returns the statement by which a step leaves, such as "break", if one does."""
    return next(filter(None, (step(thread) for step in steps)), None)


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.inputs = [self.number() for _ in range(INPUTS)]
        self.counters, self.functions, self.searches, self.declarations = [], [], [], []
        self.add_search()
        for _ in range(2):
            self.add_function()
        self.phases = [self.block(3, ()) for _ in range(PHASES)]

    def number(self):
        pick = self.random
        return pick.choice(EDGES) if pick.random() < 0.6 else pick.getrandbits(32)

    def variable(self, kind):
        pick = self.random
        name = pick.choice(["a", "b", "me", "neighbour", *self.counters])
        return f"{kind}({name})", lambda thread: wrap(thread[name], kind)

    def index(self):
        text, value = self.variable("u32")
        return f"{text} % {LENGTH + 1}", lambda thread: value(thread) % (LENGTH + 1)

    def value(self, kind, depth):
        pick = self.random
        choice = pick.randrange(9 if depth else 3)
        if choice == 0:
            number = self.number()
            return f"{kind}({number}u)", lambda _: wrap(number, kind)
        if choice == 1:
            return self.variable(kind)
        if choice == 2:
            name, (where, index) = pick.choice(["list", "lanes", "inputs"]), self.index()
            return f"{kind}({name}[{where}])", lambda t: wrap(at(t[name], index(t)), kind)
        if choice == 3:
            text, inner = self.value(pick.choice(["i32", "u32"]), depth - 1)
            return f"bitcast<{kind}>({text})", lambda thread: wrap(inner(thread), kind)
        (left, a), (right, b) = self.value(kind, depth - 1), self.value(kind, depth - 1)
        if choice == 4:
            test, holds = self.condition(depth - 1)
            return f"select({left}, {right}, {test})", lambda t: b(t) if holds(t) else a(t)
        form, apply = pick.choice(list((GUARDED if choice == 5 else OPERATIONS).items()))
        right = f"({right} + {kind}(zero))" if choice == 5 else right
        return form.format(left, right), lambda thread: wrap(apply(a(thread), b(thread)), kind)

    def condition(self, depth):
        pick = self.random
        if depth and pick.random() < 0.3:
            (left, a), (right, b) = self.condition(depth - 1), self.condition(depth - 1)
            if pick.random() < 0.5:
                return f"({left} && {right})", lambda thread: a(thread) and b(thread)
            return f"({left} || !{right})", lambda thread: a(thread) or not b(thread)
        kind, sign = pick.choice(["i32", "u32"]), pick.choice(list(COMPARISONS))
        (left, a), (right, b) = self.value(kind, depth), self.variable(kind)
        return f"({left} {sign} {right})", lambda t: COMPARISONS[sign](a(t), b(t))

    def block(self, depth, exits):
        parts = [
            self.statement(depth, exits) for _ in range(self.random.randint(1, 2) + depth // 2)
        ]
        steps = [step for _, step in parts]
        return "{\n" + "\n".join(text for text, _ in parts) + "\n}", lambda t: run(steps, t)

    def statement(self, depth, exits):
        simple = [self.assignment, self.assignment, self.store, self.scan]
        simple += [self.call] * bool(self.functions) + [self.leave] * bool(exits)
        simple += [self.search] * bool(self.searches)
        nested = [self.branch, self.loop, self.loop, self.switch] if depth else []
        return self.random.choice(simple + nested)(depth, exits)

    def assignment(self, *_):
        name, (text, value) = self.random.choice("ab"), self.value("u32", 3)

        def step(thread):
            thread[name] = wrap(thread[name] * 3 + value(thread), "u32")

        return f"{name} = {name} * 3 + {text};", step

    def store(self, *_):
        name = self.random.choice(["list", "lanes"])
        (where, index), (text, value) = self.index(), self.value("u32", 2)

        def step(thread):
            if index(thread) < LENGTH:
                thread[name][index(thread)] ^= value(thread)

        return f"{name}[{where}] ^= {text};", step

    def leave(self, _, exits):
        word, (test, holds) = self.random.choice(exits), self.condition(1)
        return f"if {test} {{ {word}; }}", lambda thread: word if holds(thread) else None

    def branch(self, depth, exits):
        test, holds = self.condition(2)
        (first, yes), (second, no) = self.block(depth - 1, exits), self.block(depth - 1, exits)
        return f"if {test} {first} else {second}", lambda t: yes(t) if holds(t) else no(t)

    def switch(self, depth, exits):
        text, value = self.variable("u32")
        (first, low), (second, other) = (self.block(depth - 1, (*exits, "break")) for _ in "12")

        def step(thread):
            way_out = (low if value(thread) % 4 < 2 else other)(thread)
            return None if way_out == "break" else way_out

        return f"switch {text} % 4 {{ case 0, 1 {first} default {second} }}", step

    def counter(self, name):
        """Its declaration, test and step, and a function that gives its values up to the one that
        fails the test. The limit may be the same in all threads, and the counter may wrap."""
        pick = self.random
        slot = pick.randrange(INPUTS)
        shared = f"inputs[{slot}]", lambda thread: thread["inputs"][slot]
        text, value = shared if pick.random() < 0.5 else self.variable("u32")
        kind, start, test, step, holds = pick.choice(COUNTERS)

        def values(thread):
            number = wrap(start + (value(thread) % 3 if step < 0 else 0), kind)
            while holds(number, value(thread) % 3):
                yield number, True
                number = wrap(number + step, kind)
            yield number, False

        first = f"{kind}({start % 2**32}u{f' + {text} % 3' * (step < 0)})"
        change = f"{name} += {kind}({step % 2**32}u)"
        return f"var {name} = {first};", test.format(name, f"{text} % 3"), change, values

    def loop(self, depth, exits, inside=None, name=None):
        """What the counter is after the loop goes into `a`."""
        name = name or f"i{len(self.counters)}"
        declaration, test, change, values = self.counter(name)
        self.counters.append(name)
        body, once = (inside or self.block)(depth - 1, (*exits, "break", "continue"))
        self.counters.pop()

        def step(thread):
            for value, goes_on in values(thread):
                thread[name] = value
                way_out = once(thread) if goes_on else "break"
                if way_out == "break":
                    break
                if way_out not in (None, "continue"):
                    return way_out
            thread["a"] = wrap(thread["a"] + thread[name], "u32")
            return None

        text = f"{declaration} for (; {test}; {change}) {body} a += u32({name});"
        return text if inside else f"{{ {text} }}", step

    def scan(self, *_):
        """A vector that a loop reads is read again after it."""
        text, value = self.variable("u32")

        def step(thread):
            quads = thread["inputs"]
            found = 0 if quads[0] % 3 == value(thread) % 3 else 4
            thread["b"] ^= quads[found + 1]

        found = f"let quad = quads[k]; if k == last || quad.x % 3 == {text} % 3 {{ break; }}"
        return (
            f"{{ var k = 0u; let last = arrayLength(&quads) - 1; loop {{ {found} k++; }} "
            "let quad = quads[k]; b ^= quad.y; }"
        ), step

    def add_search(self):
        """Nested loops, of which the innermost may return the outermost's counter."""
        leave = "return u32(row)"

        def nest(depth, exits):
            if depth:
                text, step = self.loop(depth, exits, nest)
                return f"{{ {text} }}", step
            name = self.random.choice(self.counters)

            def found(thread):
                key = wrap(thread["row"] + thread[name], "u32")
                return leave if key % 3 == thread["me"] % 3 else None

            return f"{{ if (u32(row) + u32({name})) % 3 == me % 3 {{ {leave}; }} }}", found

        body, once = self.loop(self.random.randint(2, 3), (), nest, "row")
        self.declarations.append(f"fn search() -> u32 {{ {body} {leave}; }}")
        self.searches.append(once)

    def search(self, *_):
        def step(thread):
            callee = dict(thread)
            self.searches[0](callee)
            thread.update(a=callee["a"], b=wrap(thread["b"] * 3 + callee["row"], "u32"))

        return "{ let row = search(); b = b * 3 + row; }", step

    def add_function(self):
        """It changes an element through a pointer, and may return before it does."""
        (body, once), (text, value) = self.block(2, ("return",)), self.value("u32", 1)
        name = f"f{len(self.functions)}"
        self.declarations.append(f"fn {name}(p: ptr<private, u32>) {{ {body} *p += {text}; }}")
        self.functions.append((name, once, value))

    def call(self, *_):
        (name, once, value), (where, index) = self.random.choice(self.functions), self.index()

        def step(thread):
            chosen, callee = index(thread), dict(thread)
            if once(callee) is None and chosen < LENGTH:
                callee["list"][chosen] = wrap(callee["list"][chosen] + value(callee), "u32")
            thread.update(a=callee["a"], b=callee["b"])

        return f"{name}(&list[{where}]);", step

    def source(self):
        phases = "".join(
            f"""{body}
            tile[{n % 2}][local] = a ^ b;
            workgroupBarrier();
            neighbour = tile[{n % 2}][(local + {n + 1}) % {THREADS}];"""
            for n, (body, _) in enumerate(self.phases)
        )
        return f"""
            @group(0) @binding(0) var<storage, read_write> out: array<vec4u>;
            @group(0) @binding(1) var<storage> inputs: array<u32>;
            @group(0) @binding(2) var<storage> quads: array<vec4u>;
            var<workgroup> tile: array<array<u32, {THREADS}>, 2>;
            var<private> a: u32; var<private> b: u32; var<private> zero: u32;
            var<private> me: u32; var<private> neighbour: u32;
            var<private> list: array<u32, {LENGTH}>; var<private> lanes: vec4u;
            {" ".join(self.declarations)}
            @compute @workgroup_size({THREADS})
            fn main(@builtin(global_invocation_id) id: vec3u,
                    @builtin(local_invocation_index) local: u32) {{
                me = id.x; a = inputs[me % {INPUTS}]; b = inputs[me / {INPUTS}];
                {phases}
                out[me * 3] = vec4(a, b, me, neighbour);
                out[me * 3 + 1] = vec4(list[0], list[1], list[2], list[3]);
                out[me * 3 + 2] = lanes;
            }}"""

    def results(self):
        """What `out` holds afterwards, a row for each thread."""
        inputs = self.inputs
        threads = [
            {"me": me, "a": inputs[me % INPUTS], "b": inputs[me // INPUTS], "neighbour": 0}
            | {"inputs": inputs, "list": [0] * LENGTH, "lanes": [0] * LENGTH}
            for me in range(THREADS * GROUPS)
        ]
        for n, (_, phase) in enumerate(self.phases):
            for thread in threads:
                phase(thread)
            tile = [thread["a"] ^ thread["b"] for thread in threads]
            for me, thread in enumerate(threads):
                thread["neighbour"] = tile[me - me % THREADS + (me + n + 1) % THREADS]
        return [[t["a"], t["b"], t["me"], t["neighbour"], *t["list"], *t["lanes"]] for t in threads]

"""Control flow and pointers in shapes that optimizers write, each against the same in Python."""

import functools
from contextlib import nullcontext

import numpy as np
import pytest

import kernlet as kl
from helpers import needs
from spirv_cases import GROUP_SIZES, THREADS, Case, check

pytestmark = pytest.mark.parametrize("group_size", GROUP_SIZES)

# Neighbours take different ways.
A = np.random.default_rng(5).integers(0, 12, THREADS, np.uint32)
B = np.random.default_rng(6).integers(100, 200, THREADS, np.uint32)


def case(function, code, a=A):
    expected = np.uint32([function(int(x), int(y)) for x, y in zip(a, B, strict=True)])
    steps = [step for line in code.splitlines() for step in line.split(";") if step.strip()]
    return Case(";".join(["OpBranch $top", "$top = OpLabel", *steps]), (a, B), expected)


def counted_loop(body, *, phis="", result, merge=""):
    """`$i` counts to `$a`. The body ends by branching to `$next` or `$end`."""
    return f"""
        OpBranch $head; $head = OpLabel; $i = OpPhi %u32 %u32_0 $top $more $next; {phis}
        $go = OpULessThan %bool $i $a; OpLoopMerge $end $next None
        OpBranchConditional $go $body $end; $body = OpLabel; {body}
        $more = OpIAdd %u32 $i %u32_1; OpBranch $head; $end = OpLabel; {merge}; {result}"""


def swapping_phis():
    code = counted_loop(
        "OpBranch $next; $next = OpLabel",
        phis="$x = OpPhi %u32 $b $top $y $next; $y = OpPhi %u32 %u32_7 $top $x $next",
        result="OpISub $T $x $y",
    )
    return case(lambda a, b: (b - 7 if a % 2 == 0 else 7 - b) % 2**32, code)


def value_of_the_last_pass():
    """What leaves a loop is each thread's own last value, even if all had the same in each pass."""
    return case(
        lambda a, b: max(a, 1) * 3 - 3,
        """
        OpBranch $loop; $loop = OpLabel; $i = OpPhi %u32 %u32_0 $top $more $loop
        $more = OpIAdd %u32 $i %u32_1; $triple = OpIMul %u32 $i %u32_3
        $go = OpULessThan %bool $more $a; OpLoopMerge $end $loop None
        OpBranchConditional $go $loop $end; $end = OpLabel; OpCopyObject $T $triple""",
    )


def break_and_continue_from_a_switch():
    def model(a, b):
        total = 0
        for i in range(a):
            if (i + b) % 7 == 0:
                return total + 1000
            total += 0 if (i + b) % 7 in (1, 4) else i
        return total

    code = counted_loop(
        """
        $sum = OpIAdd %u32 $i $b; $which = OpUMod %u32 $sum %u32_7; OpSelectionMerge $rest None
        OpSwitch $which $rest 0 $stop 1 $skip 4 $skip
        $stop = OpLabel; $marked = OpIAdd %u32 $total %u32_1000; OpBranch $end
        $skip = OpLabel; OpBranch $next
        $rest = OpLabel; $added = OpIAdd %u32 $total $i; OpBranch $next
        $next = OpLabel; $after = OpPhi %u32 $total $skip $added $rest""",
        phis="$total = OpPhi %u32 %u32_0 $top $after $next",
        result="OpPhi $T $total $head $marked $stop",
    )
    return case(model, code)


def falling_through(selectors, first, second, third):
    """The first case falls into the default, and that into the second."""
    results = {first: lambda b: (b + 1) * 2 + 5, second: lambda b: b + 5, third: lambda b: b}
    return case(
        lambda a, b: results.get(a, lambda b: b * 2 + 5)(b),
        f"""
        OpSelectionMerge $end None; OpSwitch $a $other {first} $one {second} $two {third} $end
        $one = OpLabel; $x = OpIAdd %u32 $b %u32_1; OpBranch $other
        $other = OpLabel; $p = OpPhi %u32 $b $top $x $one; $y = OpIMul %u32 $p %u32_2
        OpBranch $two
        $two = OpLabel; $q = OpPhi %u32 $b $top $y $other; $z = OpIAdd %u32 $q %u32_5
        OpBranch $end; $end = OpLabel; OpPhi $T $b $top $z $two""",
        selectors,
    )


def leaving_a_switch_of_one_case():
    """Optimizers turn early returns into this."""
    return case(
        lambda a, b: 1 if a < 3 else 2 if a > 8 else b,
        """
        OpSelectionMerge $end None; OpSwitch %u32_0 $body; $body = OpLabel
        $low = OpULessThan %bool $a %u32_3; OpBranchConditional $low $end $rest; $rest = OpLabel
        $high = OpUGreaterThan %bool $a %u32_8; OpSelectionMerge $never None
        OpBranchConditional $high $yes $no
        $yes = OpLabel; OpBranch $end; $no = OpLabel; OpBranch $end
        $never = OpLabel; OpUnreachable
        $end = OpLabel; OpPhi $T %u32_1 $body %u32_2 $yes $b $no""",
    )


def branching_in_a_continue_block():
    def model(a, b):
        return b + sum(i if i % 2 else 100 for i in range(a))

    code = """
        OpBranch $head; $head = OpLabel; $i = OpPhi %u32 %u32_0 $top $more $join
        $total = OpPhi %u32 $b $top $after $join
        $go = OpULessThan %bool $i $a; OpLoopMerge $end $next None
        OpBranchConditional $go $next $end; $next = OpLabel
        $bit = OpBitwiseAnd %u32 $i %u32_1; $odd = OpIEqual %bool $bit %u32_1
        OpSelectionMerge $join None; OpBranchConditional $odd $then $join 3 1
        $then = OpLabel; OpBranch $join
        $join = OpLabel; $step = OpPhi %u32 $i $then %u32_100 $next
        $after = OpIAdd %u32 $total $step; $more = OpIAdd %u32 $i %u32_1; OpBranch $head
        $end = OpLabel; OpCopyObject $T $total"""
    return case(model, code)


def composites_and_undefined_values_in_phis():
    code = """
        $any = OpUndef %s_u32_v2f32; $odd = OpUGreaterThan %bool $a %u32_5
        OpSelectionMerge $end None; OpBranchConditional $odd $then $end
        $then = OpLabel; $made = OpCompositeInsert %s_u32_v2f32 $b $any 0; OpBranch $end
        $dead = OpLabel; OpBranch $end
        $end = OpLabel; $both = OpPhi %s_u32_v2f32 $made $then $any $top $any $dead
        $flag = OpPhi %bool $odd $then $odd $top $odd $dead
        $first = OpCompositeExtract %u32 $both 0; OpSelect $T $flag $first %u32_0"""
    return case(lambda a, b: b if a > 5 else 0, code)


SEARCH = """
    %search = OpFunction %u32 None %searching
    %limit = OpFunctionParameter %u32
    %calls = OpFunctionParameter %pFunction_u32
    %start = OpLabel
    %own = OpVariable %pFunction_u32 Function %u32_1
    OpBranch %again
    %again = OpLabel
    OpLoopMerge %past %onward None
    OpBranch %inside
    %inside = OpLabel
    %now = OpLoad %u32 %own
    %found = OpUGreaterThan %bool %now %limit
    OpSelectionMerge %not_yet None
    OpBranchConditional %found %leave %not_yet
    %leave = OpLabel
    OpReturnValue %now
    %not_yet = OpLabel
    OpBranch %onward
    %onward = OpLabel
    %twice = OpIAdd %u32 %now %now
    OpStore %own %twice
    %before = OpLoad %u32 %calls
    %counted = OpIAdd %u32 %before %u32_1
    OpStore %calls %counted
    OpBranch %again
    %past = OpLabel
    OpUnreachable
    OpFunctionEnd"""


def returning_from_a_loop_in_a_loop():
    """The function's variable gets its initial value anew in each call."""
    code = counted_loop(
        """
        $got = OpFunctionCall %u32 %search $i $count; $after = OpIAdd %u32 $total $got
        OpBranch $next; $next = OpLabel""",
        phis="$total = OpPhi %u32 %u32_0 $top $after $next",
        merge="$count = OpVariable %pFunction_u32 Function %u32_0; $n = OpLoad %u32 $count",
        result="$high = OpIMul %u32 $n %u32_1000; OpIAdd $T $total $high",
    )
    return case(
        lambda a, b: sum(2 ** i.bit_length() + 1000 * i.bit_length() for i in range(a)), code
    )


def test_control_flow(device, group_size):
    cases = [
        swapping_phis(),
        value_of_the_last_pass(),
        break_and_continue_from_a_switch(),
        falling_through(A, 3, 0, 11),
        falling_through(A.astype(np.int8) - 6, -6, 5, -1),
        falling_through(A.astype(np.uint64) << 32, 3 << 32, 0, 1 << 32),
        leaving_a_switch_of_one_case(),
        branching_in_a_continue_block(),
        composites_and_undefined_values_in_phis(),
        returning_from_a_loop_in_a_loop(),
    ]
    types = "%searching = OpTypeFunction %u32 %u32 %pFunction_u32"
    check(device, cases, group_size, globals=types, functions=SEARCH)


PICK = """
    %pick = OpFunction %pStorageBuffer_u32 None %picking
    %which = OpFunctionParameter %bool
    %left = OpFunctionParameter %pStorageBuffer_u32
    %right = OpFunctionParameter %pStorageBuffer_u32
    %start = OpLabel
    %picked = OpSelect %pStorageBuffer_u32 %which %left %right
    OpReturnValue %picked
    OpFunctionEnd"""


def test_variable_pointers(device, group_size):
    needs(device, "variable_pointers")
    pointer = "%pStorageBuffer_u32"
    # `%in` holds A and then B, and `%out` starts with the first case's results.
    start = f"""
        $other = OpIAdd %u32 %id %u32_{THREADS}; $low = OpULessThan %bool $a %u32_5
        $pa = OpAccessChain {pointer} %in %u32_0 %id
        $pb = OpAccessChain {pointer} %in %u32_0 $other
        $po = OpAccessChain {pointer} %out %u32_0 %id
    """
    walk = counted_loop(
        f"$then = OpPtrAccessChain {pointer} $at %u32_1; OpBranch $next; $next = OpLabel",
        phis=f"$at = OpPhi {pointer} $first $top $then $next",
        result="OpLoad $T $at",
    )
    kept = "$kept = OpVariable %pFunction_pStorageBuffer_u32 Function; OpStore $kept $pb"
    shared = """
        $local = OpUMod %u32 %id %u32_65
        $x = OpAccessChain %pWorkgroup_u32 %ones $local
        $y = OpAccessChain %pWorkgroup_u32 %twos $local
        OpStore $x %u32_1; OpStore $y %u32_2; $at = OpSelect %pWorkgroup_u32 $low $x $y
        $was = OpAtomicIAdd %u32 $at %u32_2 %u32_0 $b; OpLoad $T $x"""

    def either(a, b):
        return a if a < 5 else b

    cases = [
        case(either, start + f"$at = OpSelect {pointer} $low $pa $pb; OpLoad $T $at"),
        case(
            either,
            start + f"$at = OpFunctionCall {pointer} %pick $low $po $pb; OpLoad $T $at",
        ),
        case(
            either,
            f"""{start}; {kept}; OpSelectionMerge $end None; OpBranchConditional $low $then $end
            $then = OpLabel; OpStore $kept $pa; OpBranch $end
            $end = OpLabel; $at = OpLoad {pointer} $kept; OpLoad $T $at""",
        ),
        case(
            lambda a, b: a < 5,
            f"""{start}; $at = OpSelect {pointer} $low $pa $pb
            $same = OpPtrEqual %bool $at $pa; OpSelect $T $same %u32_1 %u32_0""",
        ),
        case(
            lambda a, b: a < 5,
            f"""{start}; $at = OpSelect {pointer} $low $pa {pointer}_null
            $some = OpPtrNotEqual %bool $at {pointer}_null; OpSelect $T $some %u32_1 %u32_0""",
        ),
        case(lambda a, b: THREADS, start + "OpPtrDiff $T $pb $pa"),
    ]
    run = functools.partial(
        check,
        device,
        group_size=group_size,
        capabilities="VariablePointers",
        decorations=f"OpDecorate {pointer} ArrayStride 4",
        globals=f"""
            %picking = OpTypeFunction {pointer} %bool {pointer} {pointer}
            %ones = OpVariable %pWorkgroup_a65_u32 Workgroup
            %twos = OpVariable %pWorkgroup_a65_u32 Workgroup""",
        functions=PICK,
    )
    run(cases)
    first = f"$first = OpAccessChain {pointer} %in %u32_0 %u32_{THREADS};"
    try:
        run([case(lambda a, b: B[a], first + walk)])
    except kl.CompileError as error:
        assert device.kind == "software" and "variable pointer" in str(error)
    drops_it = device.backend == "vulkan" and "NVIDIA" in device.name
    with pytest.raises(kl.CompileError, match="variable pointer") if drops_it else nullcontext():
        run([case(lambda a, b: 1 + b * (a < 5), start + shared)])

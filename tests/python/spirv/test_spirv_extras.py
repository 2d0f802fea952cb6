"""Corners of SPIR-V that few compilers write."""

import numpy as np
import pytest

import kernlet as kl
from helpers import needs
from spirv_cases import BLOCKS, THREADS, Case, assemble, check, std

DECORATIONS = """
    OpDecorate %words ArrayStride 4
    OpDecorate %Out Block
    OpMemberDecorate %Out 0 Offset 0
    OpDecorate %out DescriptorSet 0
    OpDecorate %out Binding 0
"""
GLOBALS = """
    %words = OpTypeRuntimeArray %u32
    %Out = OpTypeStruct %words
    %pOut = OpTypePointer StorageBuffer %Out
    %out = OpVariable %pOut StorageBuffer
"""


def result_of(device, body, decorations, globals, capabilities):
    """What each of eight groups of one thread has as `%result`."""
    needs(device, "group_memory_blocks", "variable_pointers")
    body += """
        %to = OpAccessChain %pStorageBuffer_u32 %out %u32_0 %id
        OpStore %to %result"""
    parts = {"decorations": DECORATIONS + decorations, "globals": GLOBALS + globals}
    out = np.ones(8, np.uint32)
    words = assemble(device, body, group_size=1, capabilities=f"{BLOCKS} {capabilities}", **parts)
    device.kernel(words)(out, groups=8)
    return out.tolist()


def test_a_block_that_is_never_used_zeroes_those_that_share_its_place(device):
    body = """
        %word = OpAccessChain %pWorkgroup_u32 %plain %u32_0
        %result = OpLoad %u32 %word
        OpStore %word %u32_77"""
    decorations = """
        OpDecorate %Word Block
        OpMemberDecorate %Word 0 Offset 0
        OpDecorate %zeroed Aliased
        OpDecorate %plain Aliased"""
    variables = """
        %Word = OpTypeStruct %u32
        %zeroed = OpVariable %pWorkgroup_Word Workgroup %Word_null
        %plain = OpVariable %pWorkgroup_Word Workgroup"""
    assert result_of(device, body, decorations, variables, "") == [0] * 8


@pytest.mark.parametrize(("array", "pointer"), [(4, 8), (8, 4)])
def test_a_pointer_into_plain_group_memory_steps_by_elements(device, array, pointer):
    body = """
        OpStore %three %values
        %first = OpAccessChain %pWorkgroup_u32 %three %u32_0
        %third = OpPtrAccessChain %pWorkgroup_u32 %first %u32_2
        %value = OpLoad %u32 %third
        %steps = OpPtrDiff %u32 %third %first
        %result = OpIAdd %u32 %value %steps"""
    decorations = f"""
        OpDecorate %a3_u32 ArrayStride {array}
        OpDecorate %pWorkgroup_u32 ArrayStride {pointer}"""
    variables = """
        %values = OpConstantComposite %a3_u32 %u32_10 %u32_20 %u32_30
        %three = OpVariable %pWorkgroup_a3_u32 Workgroup"""
    if device.backend == "vulkan" and array == 8:
        with pytest.raises(kl.CompileError, match="Leave out their ArrayStride"):
            result_of(device, body, decorations, variables, "VariablePointers")
    else:
        assert result_of(device, body, decorations, variables, "VariablePointers") == [32] * 8


@pytest.mark.parametrize(
    ("element", "path"),
    [
        ("v3u32", "%u32_2"),
        ("a3_u32", "%u32_1"),
        ("a2_v3u32", "%u32_1 %u32_0"),
        ("s_u32_v3u32", "%u32_1 %u32_2"),
        ("s_v3u32_u32", "%u32_1"),
        ("s_u32_u64", "%u32_0"),
        ("s_bool_u32", "%u32_1"),
        ("s_m3v3f32_u32", "%u32_1"),
    ],
)
def test_such_a_pointer_steps_over_any_padding(device, element, path):
    body = f"""
        %written = OpAccessChain %pWorkgroup_u32 %three %u32_2 {path}
        OpStore %written %id
        %first = OpAccessChain %pWorkgroup_{element} %three %u32_0
        %read = OpPtrAccessChain %pWorkgroup_u32 %first %u32_2 {path}
        %result = OpLoad %u32 %read"""
    decorations = f"OpDecorate %pWorkgroup_{element} ArrayStride 256"
    variables = f"%three = OpVariable %pWorkgroup_a3_{element} Workgroup"
    assert result_of(device, body, decorations, variables, "VariablePointers") == list(range(8))


@pytest.mark.parametrize(
    ("level", "most"),
    [
        ("%t{n} = OpTypeStruct %t{m} %t{m}", 15),
        ("%row{n} = OpTypeArray %t{m} %u32_1\n%t{n} = OpTypeStruct %row{n} %row{n}", 15),
        ("%t{n} = OpTypeArray %t{m} %u32_1", 255),
    ],
    ids=["structs", "structs of arrays", "arrays"],
)
def test_a_type_that_would_stall_the_validator_is_refused(device, level, most):
    def module(count):
        levels = [level.format(n=m + 1, m=m) for m in range(count)]
        types = "\n".join(["%t0 = OpTypeStruct %u32", *levels])
        return assemble(device, "", group_size=1, globals=types)

    assert kl.entries(module(most)) == [device.kernel(module(most)).label] == ["main"]
    for read in device.kernel, kl.entries:
        for count in most + 1, most + 60:
            with pytest.raises(kl.CompileError, match="256 levels or 100000 members"):
                read(module(count))


@pytest.mark.parametrize("storage", ["Private", "Function"])
def test_an_initial_value_keeps_the_bits_of_a_signalling_nan(device, storage):
    variable = f"%pair = OpVariable %p{storage}_a2_f32 {storage} %both"
    body = f"""
        {variable * (storage == "Function")}
        %at = OpAccessChain %p{storage}_f32 %pair %id
        %value = OpLoad %f32 %at
        %to = OpAccessChain %pStorageBuffer_f32 %out %u32_0 %id
        OpStore %to %value"""
    constants = f"""
        %nan = OpConstant %f32 -0x1.00804p+128
        %both = OpConstantComposite %a2_f32 %f32_2 %nan
        {variable * (storage == "Private")}"""
    parts = {"decorations": DECORATIONS, "globals": GLOBALS.replace("%u32", "%f32") + constants}
    out = np.zeros(2, np.float32)
    device.kernel(assemble(device, body, group_size=2, **parts))(out, groups=1)
    assert out.view(np.uint32).tolist() == [0x40000000, 0xFF804020]


@pytest.mark.parametrize("integer", [np.int8, np.int16, np.int64])
@pytest.mark.parametrize("shape", [(THREADS,), (THREADS, 2)])
def test_ldexp_takes_an_exponent_of_any_width(device, integer, shape):
    x, power = np.resize(np.float32([3, 5, -1.5]), shape), np.resize(integer([4, -1, 99, 0]), shape)
    check(device, [Case(std("Ldexp", "$a $b"), (x, power), np.ldexp(x, power))], 1)


@pytest.mark.parametrize("mode", ["subgroup_uniform_control_flow", "maximally_reconverges"])
def test_a_mode_of_convergence_runs_or_is_refused_by_name(device, mode):
    source = f"""#version 450
        #extension GL_EXT_subgroup_uniform_control_flow : require
        #extension GL_EXT_maximal_reconvergence : require
        layout(binding = 0) buffer Out {{ uint word; }};
        void main() [[{mode}]] {{ word = 7; }}"""
    out = np.zeros(1, np.uint32)
    try:
        device.kernel(source)(out, groups=1)
    except kl.CompileError as error:
        assert device.backend == "vulkan" and f"has {mode} and so needs" in str(error)
    else:
        assert out[0] == 7

import ctypes
import gc
import struct
import threading

import numpy as np
import pytest

import kernlet as kl
from helpers import needs_simd_groups
from kernlet.compat import Metal

SHARED, PRIVATE = Metal.MTLResourceStorageModeShared, Metal.MTLResourceStorageModePrivate

AXPY = """
#include <metal_stdlib>
using namespace metal;
kernel void axpy(device float* y [[buffer(2)]], device const float* x [[buffer(0)]],
                 constant float& a [[buffer(5)]], uint i [[thread_position_in_grid]]) {
    y[i] += a * x[i];
}
"""


@pytest.fixture
def gpu(device, monkeypatch):
    needs_simd_groups(device)
    monkeypatch.setenv("KERNLET_DEVICE", device.id)
    gpu = Metal.MTLCreateSystemDefaultDevice()
    assert gpu.device is device
    return gpu


def checked(outcome):
    result, error = outcome
    assert error is None
    return result


def pipeline_of(gpu, source, options=None):
    library = checked(gpu.newLibraryWithSource_options_error_(source, options, None))
    function = library.newFunctionWithName_(library.functionNames()[0])
    return checked(gpu.newComputePipelineStateWithFunction_error_(function, None))


def buffer_of(gpu, values, dtype=np.float32, options=SHARED):
    array = np.array(values, dtype)
    return gpu.newBufferWithBytes_length_options_(array, array.nbytes, options)


def values_of(buffer, dtype=np.float32):
    return np.frombuffer(buffer.contents().as_buffer(buffer.length()), dtype)


def begin(gpu, pipeline, queue=None):
    commands = (queue or gpu.newCommandQueue()).commandBuffer()
    encoder = commands.computeCommandEncoder()
    encoder.setComputePipelineState_(pipeline)
    return commands, encoder


def finish(commands, encoder):
    encoder.endEncoding()
    commands.commit()
    commands.waitUntilCompleted()
    assert (commands.status(), commands.error()) == (Metal.MTLCommandBufferStatusCompleted, None)


def encode_axpy(encoder, x, y, a, threads, group_size=32):
    encoder.setBuffer_offset_atIndex_(x, 0, 0)
    encoder.setBuffer_offset_atIndex_(y, 0, 2)
    encoder.setBytes_length_atIndex_(struct.pack("f", a), 4, 5)
    encoder.dispatchThreads_threadsPerThreadgroup_((threads, 1, 1), (group_size, 1, 1))


def test_the_device_has_simd_groups_whatever_the_default_is(vulkan_device, monkeypatch):
    monkeypatch.setenv("KERNLET_DEVICE", vulkan_device.id)
    gpu = Metal.MTLCreateSystemDefaultDevice()
    assert gpu.device.limits["max_subgroup_size"] >= 32 and gpu in Metal.MTLCopyAllDevices()


def test_contents_is_live_and_nothing_runs_before_the_commit(gpu):
    pipeline = pipeline_of(gpu, AXPY)
    most = pipeline.maxTotalThreadsPerThreadgroup()
    assert (most >= 256, pipeline.threadExecutionWidth()) == (True, 32)
    x, y = (gpu.newBufferWithLength_options_(4 * 1501, SHARED) for _ in range(2))
    live = values_of(y)
    commands, encoder = begin(gpu, pipeline)
    encode_axpy(encoder, x, y, 2, 1500, most)
    gpu.device.wait()
    (ctypes.c_float * 1501).from_buffer(x.contents().as_buffer(x.length()))[:] = range(1501)
    assert commands.status() == Metal.MTLCommandBufferStatusNotEnqueued
    finish(commands, encoder)
    assert 0 < commands.GPUStartTime() <= commands.GPUEndTime()
    del y, commands, encoder
    assert live.tolist() == [*range(0, 3000, 2), 0]


def test_each_dispatch_keeps_the_bytes_and_offsets_that_were_set_for_it(gpu):
    x, y, a = buffer_of(gpu, [1, 2, 3, 4]), buffer_of(gpu, [0] * 4), ctypes.c_float(1)
    commands, encoder = begin(gpu, pipeline_of(gpu, AXPY))
    encoder.setBuffers_offsets_withRange_([x, None, y], [4, 0, 0], Metal.NSMakeRange(0, 3))
    encoder.setBytes_length_atIndex_(a, 4, 5)
    a.value = 10
    encoder.dispatchThreadgroups_threadsPerThreadgroup_((1, 1, 1), Metal.MTLSizeMake(3, 1, 1))
    encoder.setBytes_length_atIndex_(ctypes.byref(a), 4, 5)
    encoder.setBufferOffset_atIndex_(8, 2)
    encoder.memoryBarrierWithScope_(Metal.MTLBarrierScopeBuffers)
    encoder.dispatchThreadgroupsWithIndirectBuffer_indirectBufferOffset_threadsPerThreadgroup_(
        buffer_of(gpu, [9, 2, 1, 1], np.uint32), 4, Metal.MTLSize(width=1, height=1, depth=1)
    )
    finish(commands, encoder)
    assert values_of(y).tolist() == [2, 3, 24, 30]


def test_a_buffer_without_a_copy_is_the_callers_own_eight_bytes(gpu):
    around, freed = (ctypes.c_float * 4)(-1, 5, 6, -1), []
    pair = (ctypes.c_float * 2).from_buffer(around, 4)
    y = gpu.newBufferWithBytesNoCopy_length_options_deallocator_(
        pair, 8, 0, lambda pointer, length: freed.append(length)
    )
    assert y.contents().value == ctypes.addressof(pair)
    x = gpu.newBufferWithBytesNoCopy_length_options_deallocator_(
        struct.pack("2f", 1, 2), 8, 0, None
    )
    commands, encoder = begin(gpu, pipeline_of(gpu, AXPY))
    encode_axpy(encoder, x, y, 10, 2)
    finish(commands, encoder)
    assert (around[:], freed) == ([-1, 15, 26, -1], [])
    del y, commands, encoder
    gc.collect()
    gpu.device.wait()
    assert freed == [8]


def test_contents_works_as_a_pointer(gpu):
    buffer = gpu.newBufferWithBytes_length_options_(b"abcdef", 4, SHARED)
    pointer = buffer.contents()
    ctypes.memmove(pointer, b"A", 1)
    pointer[1:3] = b"BC"
    assert (pointer[0], b"".join(pointer[1:4]), pointer.as_tuple(1)) == (b"A", b"BCd", (b"A",))
    again = gpu.newBufferWithBytes_length_options_(ctypes.c_void_p(int(pointer)), 4, SHARED)
    assert bytes(again.contents().as_buffer(4)) == b"ABCd"
    with pytest.raises(kl.ArgumentError, match="only 4"):
        pointer.as_buffer(5)


def test_blits_fill_and_copy_through_private_memory(gpu):
    private = buffer_of(gpu, range(8), np.uint8, PRIVATE)
    result = gpu.newBufferWithLength_options_(8, Metal.MTLResourceStorageModeManaged)
    assert private.contents() is None
    commands = gpu.newCommandQueue().commandBuffer()
    blit = commands.blitCommandEncoder()
    blit.fillBuffer_range_value_(private, (2, 3), 99)
    blit.copyFromBuffer_sourceOffset_toBuffer_destinationOffset_size_(private, 1, result, 3, 5)
    blit.synchronizeResource_(result)
    with pytest.raises(kl.ArgumentError, match="8 bytes has no 5 bytes at offset 4"):
        blit.copyFromBuffer_sourceOffset_toBuffer_destinationOffset_size_(private, 0, result, 4, 5)
    finish(commands, blit)
    assert values_of(result, np.uint8).tolist() == [0, 0, 0, 1, 99, 99, 99, 5]


def test_macros_constants_and_threadgroup_memory(gpu):
    source = """
        #include <metal_stdlib>
        using namespace metal;
        constant uint first [[function_constant(0)]];
        constant uint second [[function_constant(1)]];
        constant half2 pair [[function_constant(2)]];
        constant bool reversed [[function_constant(3)]];
        kernel void mirror(device float* x, threadgroup float* tile [[threadgroup(0)]],
                           uint i [[thread_index_in_threadgroup]]) {
            tile[i] = x[i];
            threadgroup_barrier(mem_flags::mem_threadgroup);
            x[i] = tile[reversed ? LAST - i : i] * (first + 2 * second) + float(pair.y);
        }
    """
    options = Metal.MTLCompileOptions.alloc().init()
    options.setPreprocessorMacros_({"LAST": 3})
    options.setFastMathEnabled_(False)
    options.setLanguageVersion_(Metal.MTLLanguageVersion3_0)
    assert (options.fastMathEnabled(), Metal.MTLCompileOptions.new().fastMathEnabled()) == (0, 1)
    library = checked(gpu.newLibraryWithSource_options_error_(source, options, None))

    values = Metal.MTLFunctionConstantValues.new()
    values.setConstantValues_type_withRange_(struct.pack("2I", 4, 3), Metal.MTLDataTypeUInt, (0, 2))
    values.setConstantValue_type_atIndex_(np.array([9, 0.5], "f2"), Metal.MTLDataTypeHalf2, 2)
    function, error = library.newFunctionWithName_constantValues_error_("mirror", values, None)
    assert function is None
    assert "'reversed' has no value" in error.localizedDescription()
    values.setConstantValue_type_withName_(ctypes.c_bool(True), Metal.MTLDataTypeBool, "reversed")
    function = checked(library.newFunctionWithName_constantValues_error_("mirror", values, None))
    values.reset()

    descriptor = Metal.MTLComputePipelineDescriptor.new()
    descriptor.setComputeFunction_(function)
    pipeline, _, error = gpu.newComputePipelineStateWithDescriptor_options_reflection_error_(
        descriptor, 0, None, None
    )
    x = buffer_of(gpu, [1, 2, 3, 4])
    commands, encoder = begin(gpu, pipeline)
    encoder.setBuffer_offset_atIndex_(x, 0, 0)
    encoder.setThreadgroupMemoryLength_atIndex_(16, 0)
    encoder.dispatchThreadgroups_threadsPerThreadgroup_((1, 1, 1), (4, 1, 1))
    finish(commands, encoder)
    assert values_of(x).tolist() == [40.5, 30.5, 20.5, 10.5]


def test_set_bytes_fills_structs_vectors_arrays_and_device_pointers(gpu):
    source = """
        #include <metal_stdlib>
        using namespace metal;
        struct Tail { float2 a; float b; };
        kernel void gather(device float* out, constant Tail& tail, constant uint3& size,
                           constant int* list, device float* loose, constant int& first) {
            out[0] = tail.b; out[1] = size.z; out[2] = list[2]; out[3] = loose[1]; out[4] = first;
        }
    """
    out, pipeline = buffer_of(gpu, [0] * 5), pipeline_of(gpu, source)
    commands, encoder = begin(gpu, pipeline)
    encoder.setBuffer_offset_atIndex_(out, 0, 0)
    for index, dtype in enumerate(["f4", "u4", "i4", "f4", "i4"], 1):
        encoder.setBytes_length_atIndex_(np.arange(3, dtype=dtype) + 10 * index, 12, index)
    encoder.dispatchThreads_threadsPerThreadgroup_((1, 1, 1), (1, 1, 1))
    finish(commands, encoder)
    assert values_of(out).tolist() == [12, 22, 32, 41, 50]

    commands, encoder = begin(gpu, pipeline)
    for index in range(6):
        encoder.setBuffer_offset_atIndex_(out, 0, index)
    encoder.setBytes_length_atIndex_(bytes(8), 8, 1)
    encoder.dispatchThreads_threadsPerThreadgroup_((1, 1, 1), (1, 1, 1))
    encoder.endEncoding()
    commands.commit()
    commands.waitUntilCompleted()
    assert "'tail'" in commands.error().localizedDescription()


def test_textures_are_written_sampled_and_read_by_region(gpu):
    source = """
        #include <metal_stdlib>
        using namespace metal;
        kernel void shift(texture2d<float> from, texture2d<float, access::write> to, sampler how,
                          uint2 at [[thread_position_in_grid]]) {
            to.write(from.sample(how, (float2(at) + float2(1.5, 0.5)) / float2(4, 2)), at);
        }
    """
    descriptor = (
        Metal.MTLTextureDescriptor.texture2DDescriptorWithPixelFormat_width_height_mipmapped_(
            Metal.MTLPixelFormatRG32Float, 4, 2, False
        )
    )
    textures = [gpu.newTextureWithDescriptor_(descriptor) for _ in range(2)]
    rows = np.arange(20, dtype=np.float32).reshape(2, 5, 2)
    whole = Metal.MTLRegionMake2D(0, 0, textures[0].width(), textures[0].height())
    textures[0].replaceRegion_mipmapLevel_withBytes_bytesPerRow_(whole, 0, rows, 40)
    how = Metal.MTLSamplerDescriptor.new()
    how.setSAddressMode_(Metal.MTLSamplerAddressModeRepeat)
    how.setNormalizedCoordinates_(False)

    commands, encoder = begin(gpu, pipeline_of(gpu, source))
    encoder.setTextures_withRange_(textures, (0, 2))
    encoder.setSamplerState_atIndex_(gpu.newSamplerStateWithDescriptor_(how), 0)
    with pytest.raises(kl.ArgumentError, match="normalized coordinates"):
        encoder.dispatchThreads_threadsPerThreadgroup_((4, 2, 1), (4, 2, 1))
    how.setNormalizedCoordinates_(True)
    encoder.setSamplerState_atIndex_(gpu.newSamplerStateWithDescriptor_(how), 0)
    encoder.dispatchThreads_threadsPerThreadgroup_((4, 2, 1), (4, 2, 1))
    finish(commands, encoder)

    part = np.zeros((2, 2, 2), np.float32)
    textures[1].getBytes_bytesPerRow_fromRegion_mipmapLevel_(part, 16, ((2, 0, 0), (2, 2, 1)), 0)
    np.testing.assert_array_equal(part, rows[:, [3, 0]])
    with pytest.raises(kl.ArgumentError, match="outside"):
        textures[1].getBytes_bytesPerRow_fromRegion_mipmapLevel_(
            part, 16, ((3, 0, 0), (2, 2, 1)), 0
        )


def test_handlers_run_once_in_order_and_before_the_wait_returns(gpu):
    pipeline, queue, seen = pipeline_of(gpu, AXPY), gpu.newCommandQueue(), []
    one, total = buffer_of(gpu, [1]), buffer_of(gpu, [0])
    for number in range(200):
        commands, encoder = begin(gpu, pipeline, queue)
        encode_axpy(encoder, one, total, 1, 1)
        encoder.endEncoding()
        commands.addCompletedHandler_(lambda done, n=number: seen.append((n, done.status())))
        commands.commit()
    commands.waitUntilCompleted()
    assert seen == [(n, Metal.MTLCommandBufferStatusCompleted) for n in range(200)]
    assert values_of(total)[0] == 200


def test_handlers_run_with_no_wait_and_enqueue_sets_the_order(gpu):
    pipeline, queue, done = pipeline_of(gpu, AXPY), gpu.newCommandQueue(), threading.Event()
    one, x, y = buffer_of(gpu, [1]), buffer_of(gpu, [0]), buffer_of(gpu, [0])
    pairs = [begin(gpu, pipeline, queue) for _ in range(2)]
    for (commands, encoder), (source, target) in zip(pairs, [(one, x), (x, y)], strict=True):
        encode_axpy(encoder, source, target, 3, 1)
        encoder.endEncoding()
        commands.enqueue()
    (first, _), (second, _) = pairs
    second.addCompletedHandler_(lambda _: done.set())
    second.commit()
    assert second.status() == Metal.MTLCommandBufferStatusCommitted
    first.commit()
    assert done.wait(60)
    assert values_of(y)[0] == 9


def test_failures_come_back_as_errors(gpu, caplog):
    library, error = gpu.newLibraryWithSource_options_error_(AXPY.replace("a *", "b *"), None, None)
    assert (library, error.code()) == (None, Metal.MTLLibraryErrorCompileFailure)
    assert "y[i] += b * x[i]" in str(error)
    library = checked(gpu.newLibraryWithSource_options_error_(AXPY, None, None))
    assert library.newFunctionWithName_("other") is None
    assert "source" in gpu.newLibraryWithFile_error_("a.metallib", None)[1].localizedDescription()

    x = buffer_of(gpu, [1])
    commands, encoder = begin(gpu, pipeline_of(gpu, AXPY))
    encode_axpy(encoder, x, x, 1, 1, group_size=1 << 20)
    encoder.endEncoding()
    commands.commit()
    commands.waitUntilCompleted()
    assert commands.status() == Metal.MTLCommandBufferStatusError
    assert "max_group_size" in commands.error().localizedDescription()
    assert "max_group_size" in caplog.text


def test_misuse_is_named_where_metal_would_abort_or_hang(gpu):
    x = buffer_of(gpu, [1])
    commands, encoder = begin(gpu, pipeline_of(gpu, AXPY))
    dispatch = encoder.dispatchThreads_threadsPerThreadgroup_
    for call, arguments, message in [
        (dispatch, [(1, 1, 1)] * 2, r"'x' at \[\[buffer\(0\)\]\]"),
        (encoder.setBuffer_offset_atIndex_, (x, 5, 0), "no offset 5"),
        (encoder.setBytes_length_atIndex_, (b"ab", 4, 5), "only 2"),
        (encoder.setBytes_length_atIndex_, (7, 4, 5), "struct.pack"),
        (encoder.setBytes_length_atIndex_, (np.zeros(4)[::2], 4, 5), "contiguous"),
        (encoder.setComputePipelineState_, [(None, None)], r"\(pipeline, error\)"),
        (commands.commit, (), "endEncoding"),
        (commands.blitCommandEncoder, (), "endEncoding"),
        (commands.waitUntilCompleted, (), "commit"),
    ]:
        with pytest.raises(kl.ArgumentError, match=message):
            call(*arguments)
    finish(commands, encoder)
    with pytest.raises(kl.ArgumentError, match="is committed"):
        commands.commit()
    with pytest.raises(kl.ArgumentError, match="has ended"):
        encode_axpy(encoder, x, x, 1, 1)

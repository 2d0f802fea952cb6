#include "backends/cuda/context.hpp"

namespace kernlet::backend::cuda {
namespace {

int device_at(int ordinal) {
    int device = 0;
    check(api().device_get(&device, ordinal), "find the GPU");
    return device;
}

int attribute_of(int ordinal, DeviceAttribute attribute) {
    int value = 0;
    check(api().device_attribute(&value, attribute, device_at(ordinal)), "query the GPU");
    return value;
}

} // namespace

int capability_of(int ordinal) {
    return attribute_of(ordinal, DeviceAttribute::compute_capability_major) * 10 +
           attribute_of(ordinal, DeviceAttribute::compute_capability_minor);
}

Context::Context(int ordinal)
    : device(device_at(ordinal)), capability(capability_of(ordinal)),
      multiprocessors(attribute_of(ordinal, DeviceAttribute::multiprocessor_count)),
      group_memory(attribute_of(ordinal, DeviceAttribute::max_shared_memory_per_block_on_request)) {
    check(cu.context_retain(&handle, device), "open the GPU");
}

Context::~Context() { cu.context_release(device); }

} // namespace kernlet::backend::cuda

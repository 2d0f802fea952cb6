#include "ops/common.hpp"

#include "core/embedded.hpp"
#include "core/text.hpp"

#include <kernlet/error.hpp>

#include <mutex>
#include <tuple>

namespace kernlet {

std::span<const EmbeddedFile> ops_kernels();

namespace ops {
namespace {

Source source_of(std::string_view file) {
    const std::filesystem::path folder = "kernlet/ops";
    Source source("");
    source.path = folder / file;
    for (const EmbeddedFile& embedded : ops_kernels()) {
        source.includes.emplace(folder / embedded.name, embedded.text);
    }
    source.code = source.includes.at(source.path);
    return source;
}

} // namespace

const Kernel& builtin(const Device& device, std::string_view file, std::string_view entry,
                      const Defines& defines) {
    using Key = std::tuple<std::string, std::string, std::string, Defines>;
    // Never destroyed, like the devices: another thread may still launch while the process exits.
    static auto& kernels = *new std::map<Key, Kernel>;
    static std::mutex mutex;

    Key key(device.id(), file, entry, defines);
    {
        const std::lock_guard lock(mutex);
        if (const auto found = kernels.find(key); found != kernels.end()) {
            return found->second;
        }
    }
    // Compiling lets go of Python's lock and takes it again, so it must not hold this one.
    const Kernel kernel = device.kernel(
        source_of(file),
        {.entry = std::string(entry), .defines = defines, .label = concat("ops.", entry)});
    const std::lock_guard lock(mutex);
    return kernels.emplace(std::move(key), kernel).first->second;
}

Defines Tiling::defines(Defines more) const {
    more["THREADS"] = std::to_string(threads);
    more["ITEMS"] = std::to_string(items);
    return more;
}

Tiling tiling_for(const Device& device, std::size_t gpu_items, std::size_t cpu_items) {
    return device.backend() == "cpu" ? Tiling{1, cpu_items} : Tiling{256, gpu_items};
}

Defines order_of(const DType& dtype) {
    switch (dtype.scalar()) {
    case Scalar::float32: return {{"FLOAT32", "1"}};
    case Scalar::int32: return {{"INT32", "1"}};
    default: return {{"UINT32", "1"}};
    }
}

Buffer flattened(std::string_view operation, const Buffer& x) {
    const DType& dtype = x.dtype();
    if (dtype != Scalar::float32 && dtype != Scalar::int32 && dtype != Scalar::uint32) {
        throw ArgumentError(concat(operation, ": the buffer holds ", dtype.str(),
                                   ".\nCreate it as float32, int32 or uint32."));
    }
    return x.reshape(x.shape().count());
}

std::size_t window_size(const Device& device) {
    // The cap leaves room for 32-bit indices to run past the end without wrapping.
    return std::min<std::size_t>(device.limits().max_storage_binding_size / 4, 1 << 30);
}

} // namespace ops
} // namespace kernlet

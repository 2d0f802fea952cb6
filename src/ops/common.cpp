#include "ops/common.hpp"

#include "core/embedded.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <mutex>
#include <tuple>

namespace kernlet {

std::span<const EmbeddedFile> ops_kernels();

namespace ops {
namespace {

Source source_of(std::string_view file) {
    const std::string folder = "kernlet/ops/", path = folder + std::string(file);
    Source source("");
    source.path = path;
    for (const EmbeddedFile& embedded : ops_kernels()) {
        source.includes.emplace(folder + std::string(embedded.name), embedded.text);
    }
    source.code = source.includes.at(path);
    return source;
}

} // namespace

const Kernel& builtin(const Device& device, std::string_view file, std::string_view entry,
                      const Defines& defines, std::uint32_t subgroup_size) {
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
    KernelOptions options{.entry = std::string(file.ends_with(".comp") ? "main" : entry),
                          .defines = defines,
                          .label = fmt::format("ops.{}", entry),
                          // Each kernel keeps its own threads within its data.
                          .exact = false,
                          .subgroup_size = subgroup_size};
    // A tile at the edge reaches past the end on purpose.
    options.debug.allow_out_of_bounds = true;
    // Compiling lets go of Python's lock and takes it again, so it must not hold this one.
    const Kernel kernel = device.kernel(source_of(file), options);
    const std::lock_guard lock(mutex);
    return kernels.emplace(std::move(key), kernel).first->second;
}

Defines Tiling::defines(Defines more) const {
    more["THREADS"] = std::to_string(threads);
    more["ITEMS"] = std::to_string(items);
    return more;
}

std::size_t group_threads(const Device& device) {
    const Limits& limits = device.limits();
    return std::min(limits.max_group_threads, limits.max_group_size[0]) < 256 ? 128 : 256;
}

Tiling tiling_for(const Device& device, std::size_t gpu_items, std::size_t cpu_items) {
    return device.kind() == DeviceKind::cpu ? Tiling{1, cpu_items}
                                            : Tiling{group_threads(device), gpu_items};
}

void require_feature(std::string_view operation, const Device& device, std::string_view feature,
                     const DType& dtype) {
    if (!device.features().contains(feature)) {
        throw ArgumentError(fmt::format(
            "{}: {} needs the feature {}, which {} lacks.\nUse a 32-bit type, or another device.",
            operation, dtype.str(), feature, device.id()));
    }
}

ProfileName profile_name(const char* operation, const Buffer& x) {
    return ProfileName(
        [operation, &x] { return fmt::format("ops.{} {}", operation, x.shape().str()); });
}

Buffer words_of(const Buffer& x) {
    const Buffer bytes = bytes_of(x);
    if (bytes.size() % 4 == 0) {
        return bytes.view(Scalar::uint32);
    }
    Buffer words = x.device().empty<std::uint32_t>(divide_up(bytes.size(), 4));
    bytes_of(words).slice(0, bytes.size()).write(bytes);
    return words;
}

std::size_t window_size(const Device& device, std::size_t element_size) {
    // The cap leaves room for 32-bit indices to run past the end without wrapping.
    return std::min<std::size_t>(device.limits().max_storage_binding_size / element_size, 1 << 30);
}

} // namespace ops
} // namespace kernlet

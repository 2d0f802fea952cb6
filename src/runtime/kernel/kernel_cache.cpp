#include "runtime/kernel/kernel_cache.hpp"

#include "runtime/kernel/cache_folder.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

namespace kernlet::runtime {
namespace {

void load_cached(const CacheFolder& folder, const std::string& key,
                 const backend::Pipeline::Load& load) {
    std::string binary = folder.load(key);
    if (!binary.empty()) {
        try {
            return load(binary);
        } catch (const Error&) {
            binary.clear(); // A fresh build either mends it or reports the real cause.
        }
    }
    load(binary);
    folder.store(key, binary);
}

} // namespace

std::unique_ptr<backend::Pipeline> build_cached(backend::Backend& backend,
                                                const compiler::Program& program) {
    // The code is what preprocessing, constants and options came to, so it stands for them all.
    const std::string key =
        digest(fmt::format("{}{}{}{}", KERNLET_VERSION, digest(backend.compiler_identity()),
                           digest(program.entry), digest(program.code)));
    const CacheFolder folder = CacheFolder::from_environment();
    std::unique_ptr<backend::Pipeline> pipeline;
    load_cached(folder, key,
                [&](std::string& binary) { pipeline = backend.build(program, binary); });
    pipeline->load_form = [folder, key](std::string_view name,
                                        const backend::Pipeline::Load& load) {
        load_cached(folder, digest(fmt::format("{}{}", key, name)), load);
    };
    return pipeline;
}

std::string cached_text(std::string_view input, const std::function<std::string()>& make) {
    std::string result;
    load_cached(CacheFolder::from_environment(), digest(input),
                [&](std::string& text) { result = text = text.empty() ? make() : text; });
    return result;
}

} // namespace kernlet::runtime

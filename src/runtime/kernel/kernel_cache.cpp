#include "runtime/kernel/kernel_cache.hpp"

#include "core/text.hpp"
#include "runtime/kernel/cache_folder.hpp"

#include <kernlet/error.hpp>

namespace kernlet::runtime {

std::unique_ptr<backend::Pipeline> build_cached(backend::Backend& backend,
                                                const shader::Program& program) {
    // The code is what preprocessing, constants and options came to, so it stands for them all.
    const std::string key = digest(concat(KERNLET_VERSION, digest(backend.compiler_identity()),
                                          digest(program.entry), digest(program.code)));
    const CacheFolder folder = CacheFolder::from_environment();
    std::string binary = folder.load(key);
    if (!binary.empty()) {
        try {
            return backend.build(program, binary);
        } catch (const Error&) {
            binary.clear(); // A fresh build either mends it or reports the real cause.
        }
    }
    auto pipeline = backend.build(program, binary);
    folder.store(key, binary);
    return pipeline;
}

} // namespace kernlet::runtime

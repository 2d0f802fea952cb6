#pragma once

#include "backends/backend.hpp"

#include <memory>

namespace kernlet::runtime {

/// Builds `program`, through the disk cache. Trouble with the cache costs only time.
std::unique_ptr<backend::Pipeline> build_cached(backend::Backend& backend,
                                                const compiler::Program& program);

} // namespace kernlet::runtime

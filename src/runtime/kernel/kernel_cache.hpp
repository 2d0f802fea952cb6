#pragma once

#include "backends/backend.hpp"

#include <memory>

namespace kernlet::runtime {

/// Builds `program`, through the disk cache. Trouble with the cache costs only time.
std::unique_ptr<backend::Pipeline> build_cached(backend::Backend& backend,
                                                const compiler::Program& program);

/// For Environment::cached.
std::string cached_text(std::string_view input, const std::function<std::string()>& make);

} // namespace kernlet::runtime

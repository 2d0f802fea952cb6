#pragma once

#include <string>
#include <vector>

namespace kernlet::shader {

/// What the numbers in a kernel's reports stand for.
struct Sites {
    std::vector<std::string> bindings;
};

} // namespace kernlet::shader

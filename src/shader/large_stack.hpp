#pragma once

#include <functional>

namespace kernlet::shader {

/// Runs `work` on a stack that holds the deepest recursion within the limits, and passes on what it
/// throws. Compilers recurse, and the caller's own stack may be tiny.
void on_large_stack(const std::function<void()>& work);

} // namespace kernlet::shader

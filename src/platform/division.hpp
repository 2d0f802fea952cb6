#pragma once

// On a GPU, an integer division by zero gives some number. On x86 it raises SIGFPE, and so does
// INT_MIN / -1. Testing every division would slow all kernels, so a handler steps over these.

namespace kernlet::platform {

/// Installs the handler, unless it is there. Other threads' signals go where they went before.
void install_division_handler();

/// Makes the handler act for the calling thread, which runs nothing but kernels.
void forgive_divisions_on_this_thread();

} // namespace kernlet::platform

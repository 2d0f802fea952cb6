#pragma once

#include "support/text.hpp"

#include <kernlet/error.hpp>

#include <dlfcn.h>

namespace kernlet {

/// Sets `function` to the symbol `name` of a library opened with dlopen.
template <class Function> void load_symbol(void* library, const char* name, Function*& function) {
    function = reinterpret_cast<Function*>(dlsym(library, name));
    if (!function) {
        throw DeviceError(concat(dlerror(), ". Install a newer version of that library."));
    }
}

} // namespace kernlet

#pragma once

/// Marks what the library exports. Everything else in it is hidden. A DLL has a list instead.
#if defined(__ELF__) || defined(__MACH__)
#define KERNLET_API __attribute__((visibility("default")))
#else
#define KERNLET_API
#endif

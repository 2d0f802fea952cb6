// The one function of this DLL of Windows' that Rust's library calls. Wine 8 lacks it.

#include <stddef.h>

unsigned char SystemFunction036(void* bytes, unsigned size);

int ProcessPrng(void* bytes, size_t size) { return SystemFunction036(bytes, (unsigned)size); }

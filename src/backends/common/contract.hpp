#pragma once

// Kernels get this file as text, so it has no guard of its own.
#include "kernel_library/contract.h"

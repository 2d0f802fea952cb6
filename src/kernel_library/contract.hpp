#pragma once

// Kernels get these files as text, so they have no guards of their own.
#include "kernel_library/contract.h"
#include "kernel_library/slots.h"

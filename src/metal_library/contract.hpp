#pragma once

// Kernels get these files as text, so they have no guards of their own.
#include "metal_library/contract.h"
#include "metal_library/slots.h"

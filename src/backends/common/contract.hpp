#pragma once

// Kernels get this file as text, so it has no guard of its own.
#include "shader/msl/library/execution/contract.h"

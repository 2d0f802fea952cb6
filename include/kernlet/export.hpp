#pragma once

/// Marks what libkernlet.so exports. Everything else in it is hidden.
#define KERNLET_API __attribute__((visibility("default")))

// y += a * x, through the C interface.
//
//     cc saxpy.c $(kernlet config --cflags --libs)
#include <kernlet/kernlet.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char* const source =
    "@group(0) @binding(0) var<storage, read> x: array<f32>;\n"
    "@group(0) @binding(1) var<storage, read_write> y: array<f32>;\n"
    "@group(0) @binding(2) var<uniform> a: f32;\n"
    "@compute @workgroup_size(256)\n"
    "fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] += a * x[id.x]; }\n";

static void check(kernlet_status status) {
    if (status != KERNLET_OK) {
        fprintf(stderr, "%s\n", kernlet_last_error());
        exit(1);
    }
}

int main(void) {
    kernlet_device* device;
    kernlet_kernel* saxpy;
    kernlet_buffer *x, *y;
    float a = 2, values[] = {1, 2, 3};
    check(kernlet_device_open(NULL, &device));
    check(kernlet_kernel_create(device, source, strlen(source), NULL, &saxpy));
    check(kernlet_buffer_create(device, "float32", 3, values, &x));
    check(kernlet_buffer_create(device, "float32", 3, NULL, &y));

    const kernlet_argument arguments[] = {
        {.buffer = x}, {.buffer = y}, {.name = "a", .value = &a, .size = sizeof a}};
    check(kernlet_launch(saxpy, &(kernlet_grid){.counts = {3, 1, 1}}, arguments, 3, NULL));
    check(kernlet_buffer_read(y, values, sizeof values));
    printf("%s: %g %g %g\n", kernlet_device_id(device), values[0], values[1], values[2]);

    kernlet_buffer_release(x);
    kernlet_buffer_release(y);
    kernlet_kernel_release(saxpy);
    kernlet_device_release(device);
    return values[0] == 2 && values[1] == 4 && values[2] == 6 ? 0 : 1;
}

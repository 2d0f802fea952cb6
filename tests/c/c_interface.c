// The C interface, from C, on the default device.
#include <kernlet/kernlet.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) EXPECT((call) == KERNLET_OK)
#define FAILS(call, status, text) EXPECT((call) == (status) && strstr(kernlet_last_error(), text))

static void expect(bool holds, const char* text, int line) {
    if (!holds) {
        fprintf(stderr, "line %d: %s\nThe last error: %s\n", line, text, kernlet_last_error());
        exit(1);
    }
}

static const char wgsl[] =
    "@group(0) @binding(0) var<storage, read_write> y: array<i32>;\n"
    "@group(0) @binding(1) var<uniform> a: i32;\n"
    "override factor: i32;\n"
    "@compute @workgroup_size(1) fn other() {}\n"
    "@compute @workgroup_size(2) fn add(@builtin(global_invocation_id) id: vec3u) {\n"
    "    y[id.x] += factor * a + SHIFT;\n"
    "}\n";
static const char msl[] =
    "kernel void sizes(device int* y, device int* none, uint i [[thread_position_in_grid]],\n"
    "                  uint n [[threads_per_threadgroup]]) { y[i] = none ? 0 : n; }\n";

static kernlet_device* device;
static kernlet_kernel* add;

static bool holds(const kernlet_buffer* buffer, const int32_t expected[4]) {
    int32_t values[4];
    OK(kernlet_buffer_read(buffer, values, sizeof values));
    return memcmp(values, expected, sizeof values) == 0;
}

static kernlet_status launch(const kernlet_buffer* y, int32_t a, kernlet_future** future) {
    const kernlet_argument arguments[] = {{.buffer = y}, {"a", .value = &a, .size = sizeof a}};
    const kernlet_grid grid = {.counts = {2, 1, 1}, .counts_groups = true};
    return kernlet_launch(add, &grid, arguments, 2, future);
}

static void buffers_and_launches(const kernlet_buffer* y) {
    int32_t host[] = {1, 2, 3, 4};
    kernlet_buffer *part, *wrapped;
    kernlet_future* future;
    EXPECT(kernlet_buffer_nbytes(y) == 16 && holds(y, (int32_t[]){0, 0, 0, 0}));
    OK(kernlet_buffer_write(y, host, sizeof host));
    OK(kernlet_buffer_slice(y, 1, 3, &part));
    OK(launch(part, 5, &future));
    kernlet_buffer_release(part);
    OK(kernlet_future_wait(future, -1));
    OK(kernlet_future_wait(future, 0));
    kernlet_future_release(future);
    EXPECT(holds(y, (int32_t[]){1, 53, 54, 4}));

    OK(kernlet_buffer_wrap(device, "int32", 4, host, &wrapped));
    OK(kernlet_buffer_copy(wrapped, y));
    OK(kernlet_device_wait(device));
    EXPECT(host[1] == 53);
    kernlet_buffer_release(wrapped);
}

static void graphs(const kernlet_buffer* y) {
    kernlet_graph* graph;
    OK(kernlet_buffer_write(y, (int32_t[]){0, 1, 2, 3}, 16));
    OK(kernlet_graph_begin(device, &graph));
    FAILS(kernlet_device_wait(device), KERNLET_ARGUMENT_ERROR, "recording");
    kernlet_graph_release(graph);

    OK(kernlet_graph_begin(device, &graph));
    OK(launch(y, 1, NULL));
    OK(kernlet_graph_end(graph));
    OK(kernlet_graph_replay(graph, NULL));
    OK(kernlet_graph_replay(graph, NULL));
    kernlet_graph_release(graph);
    EXPECT(holds(y, (int32_t[]){22, 23, 24, 25}));
}

static void metal(const kernlet_buffer* y) {
    kernlet_kernel* sizes;
    const kernlet_status status = kernlet_kernel_create(device, msl, strlen(msl), NULL, &sizes);
    EXPECT(status == (kernlet_device_has(device, "msl") ? KERNLET_OK : KERNLET_COMPILE_ERROR));
    if (sizes) {
        const kernlet_grid grid = {.counts = {4, 1, 1}, .group_size = {2, 1, 1}};
        OK(kernlet_launch(sizes, &grid, (kernlet_argument[]){{.buffer = y}, {0}}, 2, NULL));
        EXPECT(holds(y, (int32_t[]){2, 2, 2, 2}));
    }
    kernlet_kernel_release(sizes);
}

static void errors(const kernlet_buffer* y) {
    kernlet_device* none = device;
    kernlet_buffer* buffer;
    kernlet_kernel* kernel;
    FAILS(kernlet_device_open("metal", &none), KERNLET_DEVICE_ERROR, "no device 'metal'");
    EXPECT(none == NULL);
    FAILS(kernlet_device_wait(NULL), KERNLET_ARGUMENT_ERROR, "'device' is null");
    FAILS(kernlet_device_open(NULL, NULL), KERNLET_ARGUMENT_ERROR, "is null");
    FAILS(kernlet_kernel_create(device, wgsl, strlen(wgsl) - 3,
                                &(kernlet_kernel_options){.path = "cut.wgsl"}, &kernel),
          KERNLET_COMPILE_ERROR, "cut.wgsl");
    FAILS(kernlet_kernel_create(device, wgsl, strlen(wgsl),
                                &(kernlet_kernel_options){.exact = true, .whole_groups = true},
                                &kernel),
          KERNLET_ARGUMENT_ERROR, "both exact and whole_groups");
    FAILS(kernlet_kernel_create(device, "@compute @workgroup_size(1) fn main() {}", 40,
                                &(kernlet_kernel_options){.subgroup_size = 3}, &kernel),
          KERNLET_COMPILE_ERROR, "subgroups of 3 threads");
    FAILS(kernlet_buffer_create(device, "f32", 1, NULL, &buffer), KERNLET_ARGUMENT_ERROR, "f32");
    FAILS(kernlet_buffer_create(device, "uint8", (size_t)1 << 60, NULL, &buffer),
          KERNLET_OUT_OF_MEMORY, "cannot allocate");
    FAILS(kernlet_buffer_read(y, NULL, 16), KERNLET_ARGUMENT_ERROR, "'data' is null");
    FAILS(kernlet_buffer_write(y, "abc", 3), KERNLET_ARGUMENT_ERROR, "16");
    OK(kernlet_buffer_create(device, "float32", 4, NULL, &buffer));
    FAILS(launch(buffer, 1, NULL), KERNLET_ARGUMENT_ERROR, "float32");
    kernlet_buffer_release(buffer);
}

int main(void) {
    const kernlet_kernel_options options = {.entry = "add",
                                            .language = "wgsl",
                                            .defines = &(kernlet_define){"SHIFT", "1"},
                                            .define_count = 1,
                                            .constants = &(kernlet_constant){"factor", 10},
                                            .constant_count = 1};
    kernlet_buffer* y;
    OK(kernlet_device_open(NULL, &device));
    EXPECT(kernlet_device_has(device, "wgsl") && !kernlet_device_has(device, "wings"));
    EXPECT(*kernlet_device_id(device) && *kernlet_device_name(device));
    OK(kernlet_kernel_create(device, wgsl, strlen(wgsl), &options, &add));
    OK(kernlet_buffer_create(device, "int32", 4, NULL, &y));
    buffers_and_launches(y);
    graphs(y);
    metal(y);
    errors(y);
    kernlet_device_release(device);
    kernlet_kernel_release(add);
    kernlet_buffer_release(y);
}

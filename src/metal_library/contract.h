// What a translated kernel and the back end that launches it agree on. The host includes it too.
//
// WGSL, GLSL and SPIR-V need only the structs. The translation unit of an MSL kernel stands alone,
// with no #include left in it, and has these parts in order:
//
//   1. facts about the entry, as macros that are 0 or 1:
//        KERNLET_CUDA, KERNLET_CPU   the target
//        KERNLET_BARRIERS      it may reach threadgroup_barrier
//        KERNLET_SIMD          it may reach a simd_*, quad_* or simdgroup_* function
//        KERNLET_GROUP_IDS     it takes a built-in besides thread_position_in_grid and *_per_grid
//        KERNLET_MATRIX_LANES  it names a simdgroup_matrix, for which cuda renumbers its lanes
//        KERNLET_AMBIENT_THREAD  it calls `current_thread()`, which is slow
//      and, only where they are known,
//        KERNLET_GROUP_SIZE         such as `8, 8, 1`
//        KERNLET_MAX_GROUP_THREADS  the source's own cap
//   2. this file, then cuda/execution.h or cpu/execution.h
//   3. the library's scalars, vectors and matrices
//   4. metal/synchronization.h, and where the source names anything of theirs,
//      metal/atomic.h, metal/simd.h and metal/simdgroup_matrix.h (which needs simd.h)
//   5. the user's code, with KERNLET_GROUP_SHARED before each `threadgroup` variable
//   6. slots.h and launch.h, then cuda/grid.h and cuda/launch.h, or cpu/launch.h
//   7. the wrapper, in the global namespace:
//
//        namespace ex = kernlet::execution;
//        struct Entry {
//            // One slot for each of Program::bindings, in that order.
//            using Slots = ex::Slots<ex::BufferSlot<ex::Access::write, alignof(float)>,
//                                    ex::BufferSlot<ex::Access::constant, 4, sizeof(Params)>,
//                                    ex::TextureSlot, ex::SamplerSlot, ex::GroupMemorySlot,
//                                    ex::UnusedSlot>;
//            static KERNLET_INLINE void run(const ex::Thread& thread, ex::Buffer a0, ex::Buffer a1,
//                                           const ex::Texture& a2, ex::Sampler a3, ex::Buffer a4,
//                                           ex::Unused) {
//                user::scale((float*)a0.data, *(const Params*)a1.data, ...,
//                            thread.thread_position_in_grid.x);
//            }
//        };
//        KERNLET_ENTRY(Entry)
//        KERNLET_LAYOUT_TABLE(object)  // a constant made of u64s: Pipeline::layout_table; optional
//
// Parts 3 to 5 are in the namespace kernlet::msl.
//
// It is compiled as C++17. Under NVRTC all functions are device functions, and a variable outside
// a function needs KERNLET_CONSTANT before it if it is read at run time.

namespace kernlet::execution {

using u8 = unsigned char;
using u32 = unsigned int;
using u64 = unsigned long long;

/// A buffer or a value, or threadgroup memory. MSL's null pointer has null `data`.
struct Buffer {
    void* data;
    /// In bytes. With 0, `data` must not be read.
    u64 size;
};

/// An image in linear memory. Each mip level is tightly packed, x fastest, and follows the last.
/// Width and height halve with each level, down to 1, and so does the depth of a 3D texture.
struct Texture {
    /// Aligned to 256.
    void* data;
    /// Of level 0. `depth` counts layers for an array, and is 6 for a cube.
    u32 width, height, depth;
    u32 levels;
    /// The values of kernlet::TextureDimension and kernlet::TexelEncoding.
    u8 dimension, encoding;
    u8 channels, channel_bytes;
    /// Whether blue is stored first.
    u8 bgra;
};

/// The values of kernlet::Filter and kernlet::Address.
struct Sampler {
    u32 filter, address;
};

struct Unused {};

struct Index3 {
    u32 x, y, z;
};

// The channel back to the host. A kernel that prints or makes checks has a table of sites there
// (compiler::Sites), and sends only numbers: into its own Fault, and into the device's Ring.

enum class FaultKind : u32 {
    none,
    bounds,
    assertion,
    nan,
    race,
    uninitialized,
    barrier,
    lane,
    alignment,
    loop
};
enum class Touch : u32 { read, write, atomic_read, atomic_write, atomic_store };

/// What one thread did, and where.
struct Deed {
    u32 site;
    Index3 thread;
    Touch touch;
};

constexpr u64 unknown_length = ~0ull;

/// A kernel's first fault. The thread that changes `kind` from none fills in the rest.
struct Fault {
    FaultKind kind;
    Deed deed;
    /// The other side of a race, or a thread that waits at the barrier.
    Deed other;
    /// The variable's number, or 0 where the site names it.
    u32 name;
    u32 in_buffer, across_groups;
    /// An index and the length that it is outside of. For a race or a read of unwritten memory,
    /// the element's first index (-1 for none) and its second.
    long long index;
    u64 length;

    /// The host sets these: the tag of this kernel's records, and the Ring's address.
    u32 sender;
    u64 ring;
};

/// The lines that a device's kernels have printed since the host last emptied it.
struct Ring {
    static constexpr u32 capacity = (1 << 20) - 2, header = 2;

    /// The words that have been claimed, and the lines that found no room.
    u32 used, lost;
    /// A record is its sender, which is written last, its site, and the values of its format.
    u32 words[capacity];
};

enum class Memory : u32 { buffer, group, zeroed_group };

/// A buffer or a variable in group memory. Its strides only serve to name an element.
struct Variable {
    const void* data;
    u64 size;
    u64 stride, inner_stride;
    u32 name;
    Memory memory;
};

/// The host's checker for races, unwritten group memory, barriers and shuffles. An MSL kernel
/// gets it in the pointer `kernlet_checker`, if it exports that. The groups then run in order on
/// one host thread. A `thread` is an index in the group.
class Checker {
  public:
    virtual void begin_group(Index3 group) = 0;
    /// Comes before the access.
    virtual void touch(const Variable& variable, const void* address, u64 size, Touch how, u32 site,
                       u32 thread) = 0;
    /// These stand on both sides of a barrier. The first gives the second its ticket.
    virtual u32 arrive(u32 thread, u32 site) = 0;
    virtual void leave(u32 ticket) = 0;
    virtual u32 arrive_in_subgroup(u32 thread) = 0;
    virtual void leave_in_subgroup(u32 thread, u32 ticket) = 0;
    /// One that orders the accesses to buffers.
    virtual void fence() = 0;
    /// A thread that left by a `return` before its last statement need not reach later barriers.
    virtual void end_thread(u32 thread, bool returned_early) = 0;
    virtual void shuffled_from_inactive(u32 thread, u32 lane, u32 site) = 0;

  protected:
    ~Checker() = default;
};

/// The built-in values of one thread, under the names of MSL's attributes. Those that a kernel
/// does not read cost nothing.
struct Thread {
    Index3 thread_position_in_grid;
    Index3 thread_position_in_threadgroup;
    Index3 threadgroup_position_in_grid;
    Index3 threads_per_grid;
    Index3 threads_per_threadgroup;
    Index3 threadgroups_per_grid;
    Index3 dispatch_threads_per_threadgroup;
    Index3 grid_origin;
    Index3 grid_size;
    u32 thread_index_in_threadgroup;
    u32 thread_index_in_simdgroup;
    u32 thread_index_in_quadgroup;
    u32 simdgroup_index_in_threadgroup;
    u32 quadgroup_index_in_threadgroup;
    u32 simdgroups_per_threadgroup;
    u32 quadgroups_per_threadgroup;
    u32 dispatch_simdgroups_per_threadgroup;
    u32 dispatch_quadgroups_per_threadgroup;
    u32 threads_per_simdgroup;
    u32 thread_execution_width;
    /// Null unless the program has sites.
    Fault* fault;
};

enum class Access : u8 {
    write,
    /// Read-only through this argument, but another may write it: MSL's `const device`.
    read,
    /// Nothing writes it during the launch: MSL's `constant`.
    constant,
};

/// `alignment` is what the start of the buffer needs. `value_size` is the size of a read-only
/// binding that is one object, which may then travel inside the launch; it is 0 for a pointer, a
/// runtime-sized array, and a reference whose address the kernel takes.
template <Access access, u32 alignment, u64 value_size = 0> struct BufferSlot {};
struct TextureSlot {};
struct SamplerSlot {};
/// A [[threadgroup(n)]] pointer, aligned to 16.
struct GroupMemorySlot {};
struct UnusedSlot {};
template <class... Slot> struct Slots {};

// The rest is between the launchers and the host alone.

/// The start of a launch's block of parameters. The slots follow it.
struct alignas(16) Grid {
    Index3 groups;
    Index3 group_size;
    /// The size of the last group on each axis.
    Index3 last_size;
    /// The position of that group if it is partial, else ~0.
    Index3 partial;
    /// Every group whose x is below this is whole: a test that costs a GPU thread less.
    u32 whole_columns;
    /// On cuda, whether this launch and its neighbours may overlap.
    u32 overlap;
    /// The last position on each axis that the caller asked for; ~0 in an indirect launch.
    Index3 wanted;
    Fault* fault;
    /// If set, three counts that stand for `groups`.
    const u32* indirect;
};

/// An entry of the table `kernlet_slots`, which has one for each slot and a last one whose
/// `offset` is the size of the block. A buffer's slot holds a Buffer, then `capacity` bytes for a
/// value, which is there if `data` is null and `size` is not 0.
struct SlotLayout {
    u64 offset, alignment, capacity;
};

/// The argument of an MSL kernel's function `kernlet_main`: some groups for this thread to run.
struct Share {
    const Grid* block;
    /// Groups are counted x fastest.
    u64 begin, end;
    /// Room for the `threadgroup` arguments. Their slots hold offsets into it.
    u8* group_memory;
    /// For a kernel that exports `kernlet_fibers`, the top of a stack for each thread of a group.
    u8* const* stacks;
};

template <class Count> constexpr Index3 unflatten(Count index, Index3 size) {
    const Count row = index / size.x;
    return {u32(index % size.x), u32(row % size.y), u32(row / size.y)};
}

/// Moves on to the next position, x fastest.
constexpr void advance(Index3& position, Index3 size) {
    if (++position.x == size.x) {
        position.x = 0;
        if (++position.y == size.y) {
            position.y = 0;
            ++position.z;
        }
    }
}

} // namespace kernlet::execution

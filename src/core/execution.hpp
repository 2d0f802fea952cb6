#pragma once

/// What a kernel and the back end that launches it agree on.
namespace kernlet::execution {

using u8 = unsigned char;
using u32 = unsigned int;
using u64 = unsigned long long;

/// A buffer or a value.
struct Buffer {
    void* data;
    /// In bytes. With 0, `data` must not be read.
    u64 size;
};

/// An image in linear memory. Each mip level is tightly packed, x fastest, and follows the last.
/// Width and height halve with each level, down to 1, and so does the depth of a 3D texture.
struct Texture {
    /// Aligned for a texel.
    void* data;
    /// Of level 0. `depth` counts layers for an array, and is 6 for a cube.
    u32 width, height, depth;
    /// A 2D texture may be one layer of several, whose levels lie between its own.
    unsigned short layer, layers;
    /// The values of kernlet::TextureDimension and kernlet::TexelEncoding.
    u8 dimension, encoding;
    u8 channels, channel_bytes;
    /// Whether blue is stored first.
    u8 bgra;
    u8 levels;
};

/// The value of a kernlet::Filter, and AddressModes::bits.
struct Sampler {
    u32 filter, address;
};

/// A Buffer::address is a tag above an offset. The tag's lower bits pick an entry here, so a
/// pointer into memory that has been freed, or past a buffer's end, can be told from a good one.
struct AddressTable {
    static constexpr u32 offset_bits = 40, capacity = 1 << 18;
    /// The highest bit is set in each, which tells it from the addresses that MSL makes up. No tag
    /// has all its bits set, so the end of an access cannot wrap round.
    static constexpr u64 first_tag = 1 << 23, last_tag = 2 * first_tag - 2;

    struct Entry {
        /// The address after the buffer's last byte; 0 for no buffer.
        u64 end;
        /// What to add to an address for the device's own.
        u64 distance;
    } entries[capacity];
};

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
    undefined,
    alignment,
    loop,
    address
};
enum class Touch : u32 { read, write, atomic_read, atomic_write, atomic_store };

enum class Memory : u32 { buffer, group, texture };
enum class RaceCause : u32 {
    no_barrier,
    other_group,
    /// A barrier lies between, but it does not name this memory.
    other_memory,
    /// The other side belongs to the next round of a loop.
    next_round
};

/// Where a value that nothing has written comes from: a source, above the site that read it. It is
/// 0 for any other value.
struct Origin {
    static constexpr u32 site_bits = 20, site_mask = (1 << site_bits) - 1;
    /// The site names the memory. A thread's own variable adds the number of its name.
    static constexpr u32 first_lane = 1, group = 33, buffer = 34, first_variable = 35,
                         last_name = 4000;

    static constexpr u32 source_of(u64 origin) { return origin >> site_bits; }
    static constexpr bool is_lane(u64 origin) { return source_of(origin) < group; }
};
/// What makes such a value a fault.
enum class Use : u32 { store, branch, address };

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
    Memory memory;
    RaceCause cause;
    /// Whether an atomic's result has led to the later side of a race.
    u32 is_informed;
    /// An index and the length that it is outside of. For a race, the element's first index (-1
    /// for none) and its second. For a value that nothing wrote, its Origin and its Use.
    long long index;
    u64 length;

    /// The host sets this: the tag of this kernel's records.
    u32 sender;
};

/// The lines that a device's kernels have printed since the host last emptied it.
struct Ring {
    static constexpr u32 capacity = (1 << 20) - 2, header = 2;

    /// The words that have been claimed, and the lines that found no room.
    u32 used, lost;
    /// A record is its sender, which is written last, its site, and the values of its format.
    u32 words[capacity];
};

/// The start of a launch's block of parameters. The slots follow it.
struct alignas(16) Grid {
    Index3 groups;
    Index3 group_size;
    /// On cuda, whether this launch and its neighbours may overlap.
    u32 overlap;
    /// The last position on each axis that the caller asked for; ~0 in an indirect launch.
    Index3 wanted;
    Fault* fault;
    /// If set, three counts that stand for `groups`.
    const u32* indirect;
};

/// Some groups for one thread of the host to run, counted x fastest.
struct Share {
    const Grid* block;
    u64 begin, end;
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

// What both launchers of MSL do: lay out the block of parameters, unpack it, and work out
// built-ins.

namespace kernlet::execution {

#ifdef KERNLET_GROUP_SIZE
KERNLET_INLINE Index3 group_size(const Grid&) { return {KERNLET_GROUP_SIZE}; }
#else
KERNLET_INLINE Index3 group_size(const Grid& grid) { return grid.group_size; }
#endif

KERNLET_INLINE u32 volume(Index3 size) { return size.x * size.y * size.z; }

/// The size of the group at `group`, which may be partial.
KERNLET_INLINE Index3 size_of_group(const Grid& grid, Index3 group) {
    const Index3 whole = group_size(grid), last = grid.last_size;
    return {group.x == grid.partial.x ? last.x : whole.x,
            group.y == grid.partial.y ? last.y : whole.y,
            group.z == grid.partial.z ? last.z : whole.z};
}

/// The thread at `local` in a group of `size`, which is the `index`th there.
KERNLET_INLINE Thread thread_at(const Grid& grid, Index3 group, Index3 size, Index3 local,
                                u32 index) {
    const Index3 whole = group_size(grid), last = grid.last_size;
    Thread thread;
    thread.thread_position_in_grid = {group.x * whole.x + local.x, group.y * whole.y + local.y,
                                      group.z * whole.z + local.z};
    thread.thread_position_in_threadgroup = local;
    thread.threadgroup_position_in_grid = group;
    thread.threads_per_grid = {(grid.groups.x - 1) * whole.x + last.x,
                               (grid.groups.y - 1) * whole.y + last.y,
                               (grid.groups.z - 1) * whole.z + last.z};
    thread.threads_per_threadgroup = size;
    thread.threadgroups_per_grid = grid.groups;
    thread.dispatch_threads_per_threadgroup = whole;
    thread.grid_origin = {0, 0, 0};
    thread.grid_size = thread.threads_per_grid;
    thread.thread_index_in_threadgroup = index;
    thread.thread_index_in_simdgroup = index % 32;
    thread.thread_index_in_quadgroup = index % 4;
    thread.simdgroup_index_in_threadgroup = index / 32;
    thread.quadgroup_index_in_threadgroup = index / 4;
    thread.simdgroups_per_threadgroup = (volume(size) + 31) / 32;
    thread.quadgroups_per_threadgroup = (volume(size) + 3) / 4;
    thread.dispatch_simdgroups_per_threadgroup = (volume(whole) + 31) / 32;
    thread.dispatch_quadgroups_per_threadgroup = (volume(whole) + 3) / 4;
    thread.threads_per_simdgroup = 32;
    thread.thread_execution_width = 32;
    thread.fault = grid.fault;
    return thread;
}

template <bool unaliased> struct Address { using Type = void*; };
template <> struct Address<true> { using Type = void* __restrict__; };

/// Unpacks one slot in two steps: `address`, whose result passes through a parameter of type
/// `Pointer` so that the compiler learns what cannot alias, then the constructor and `get`.
template <class Slot, u64 capacity> struct Argument;

/// A slot that holds just what the entry takes.
template <class Value> struct PlainArgument {
    using Pointer = void*;
    Value value;

    static KERNLET_INLINE void* address(const u8*, u8*) { return nullptr; }
    KERNLET_INLINE PlainArgument(const u8* slot, void*) : value(*(const Value*)slot) {}
    KERNLET_INLINE const Value& get() const { return value; }
};
template <> struct Argument<TextureSlot, 0> : PlainArgument<Texture> {
    using PlainArgument::PlainArgument;
};
template <> struct Argument<SamplerSlot, 0> : PlainArgument<Sampler> {
    using PlainArgument::PlainArgument;
};
template <> struct Argument<UnusedSlot, 0> : PlainArgument<Unused> {
    using PlainArgument::PlainArgument;
};

template <> struct Argument<GroupMemorySlot, 0> : PlainArgument<Buffer> {
    static KERNLET_INLINE void* address(const u8* slot, u8* group_memory) {
        // The mask changes nothing, but tells the compiler the alignment.
        return group_memory + (u32(u64(((const Buffer*)slot)->data)) & ~15u);
    }
    KERNLET_INLINE Argument(const u8* slot, void* data) : PlainArgument(slot, data) {
        value.data = data;
    }
};

template <Access access, u32 alignment, u64 value_size, u64 capacity>
struct Argument<BufferSlot<access, alignment, value_size>, capacity> {
    using Pointer = typename Address<access == Access::constant>::Type;
    /// A small constant is copied, so that it can live in registers.
    static constexpr bool copied = access == Access::constant && capacity != 0 && capacity <= 64;
    struct alignas(copied ? alignment : 1) Bytes {
        u8 bytes[copied ? capacity : 1];
    };

    Buffer buffer;
    Bytes copy;

    static KERNLET_INLINE void* address(const u8* slot, u8*) {
        const Buffer& buffer = *(const Buffer*)slot;
        const bool inside = capacity != 0 && !copied && !buffer.data && buffer.size != 0;
        return inside ? (void*)(slot + sizeof(Buffer)) : buffer.data;
    }
    KERNLET_INLINE Argument(const u8* slot, void* data)
        : buffer{data, ((const Buffer*)slot)->size} {
        if constexpr (copied) {
            copy = *(const Bytes*)(slot + sizeof(Buffer));
            if (data) {
                copy = *(const Bytes*)data;
            }
        }
    }
    KERNLET_INLINE Buffer get() const { return {copied ? (void*)&copy : buffer.data, buffer.size}; }
};

/// What a slot would like: its own bytes in the block, then SlotLayout's two other fields.
constexpr SlotLayout needs(TextureSlot) { return {sizeof(Texture), 1, 0}; }
constexpr SlotLayout needs(SamplerSlot) { return {sizeof(Sampler), 1, 0}; }
constexpr SlotLayout needs(GroupMemorySlot) { return {sizeof(Buffer), 1, 0}; }
constexpr SlotLayout needs(UnusedSlot) { return {0, 1, 0}; }
template <Access access, u32 alignment, u64 value_size>
constexpr SlotLayout needs(BufferSlot<access, alignment, value_size>) {
    return buffer_slot(alignment, access == Access::write ? 0 : value_size);
}

template <u32 count> struct SlotTable { SlotLayout slots[count + 1]; };

template <class... Slot> constexpr SlotTable<sizeof...(Slot)> lay_out(Slots<Slot...>) {
    SlotTable<sizeof...(Slot)> table{{needs(Slot())..., {0, 1, 0}}};
    place_slots(table.slots, sizeof...(Slot) + 1);
    return table;
}

template <u32... index> struct Indices {};
template <u32 count, u32... index> struct CountTo : CountTo<count - 1, count - 1, index...> {};
template <u32... index> struct CountTo<0, index...> { using Type = Indices<index...>; };
template <class... Slot> typename CountTo<sizeof...(Slot)>::Type indices_of(Slots<Slot...>);

template <class Entry, u32 index>
constexpr u64 slot_offset = lay_out(typename Entry::Slots()).slots[index].offset;
template <class Entry, u32 index>
constexpr u64 slot_capacity = lay_out(typename Entry::Slots()).slots[index].capacity;

/// Calls `Loop::run<Entry>(grid, state, arguments...)` with the arguments in a block.
template <class Entry, class Loop, class List = typename Entry::Slots,
          class = decltype(indices_of(List()))>
struct Unpack;

template <class Entry, class Loop, class... Slot, u32... index>
struct Unpack<Entry, Loop, Slots<Slot...>, Indices<index...>> {
    template <class State>
    static KERNLET_INLINE void call(const Grid& block, u8* group_memory, State state) {
        bound(block, state,
              Argument<Slot, slot_capacity<Entry, index>>::address(
                  (const u8*)&block + slot_offset<Entry, index>, group_memory)...);
    }

    // `restrict` counts only on a parameter.
    template <class State>
    static KERNLET_INLINE void
    bound(const Grid& block, State state,
          typename Argument<Slot, slot_capacity<Entry, index>>::Pointer... pointers) {
        Loop::template run<Entry>(block, state,
                                  Argument<Slot, slot_capacity<Entry, index>>(
                                      (const u8*)&block + slot_offset<Entry, index>, pointers)
                                      .get()...);
    }
};

/// A constant that the host reads: its length in words, then the words.
template <class Words> struct Exported {
    u64 count;
    Words words;
};

} // namespace kernlet::execution

#define KERNLET_EXPORT_TABLE(name, ...)                                                            \
    KERNLET_EXPORT const kernlet::execution::Exported<decltype(__VA_ARGS__)> name = {              \
        sizeof(__VA_ARGS__) / 8, __VA_ARGS__};
#define KERNLET_LAYOUT_TABLE(...) KERNLET_EXPORT_TABLE(kernlet_layouts, __VA_ARGS__)
#define KERNLET_SLOT_TABLE(Entry)                                                                  \
    KERNLET_EXPORT_TABLE(kernlet_slots, kernlet::execution::lay_out(Entry::Slots()))

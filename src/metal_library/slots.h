// Where each binding's argument lies in a launch's block. The host includes this too.

namespace kernlet::execution {

/// What the slot of a buffer would like. `value_size` is as in BufferSlot.
constexpr SlotLayout buffer_slot(u64 alignment, u64 value_size) {
    return {sizeof(Buffer), alignment, alignment <= 16 && value_size <= 1024 ? value_size : 0};
}

/// Each slot comes with its own size in `offset`, and leaves with its place. The last is empty.
constexpr void place_slots(SlotLayout* slots, u64 count) {
    // CUDA takes 4 KiB of parameters. Values get what the slots leave.
    long long room = 4096 - sizeof(Grid);
    for (u64 i = 0; i < count; ++i) {
        room -= (slots[i].offset + 15) / 16 * 16;
    }
    for (u64 i = 0, offset = sizeof(Grid); i < count; ++i) {
        const long long padded = (slots[i].capacity + 15) / 16 * 16;
        const u64 capacity = padded <= room ? slots[i].capacity : 0,
                  size = slots[i].offset + capacity;
        room -= capacity != 0 ? padded : 0;
        slots[i] = {offset, slots[i].alignment, capacity};
        offset += (size + 15) / 16 * 16;
    }
}

} // namespace kernlet::execution

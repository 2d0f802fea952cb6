// sort.wgsl's entry points where one thread works through a tile, as suits a CPU.

fn end_of(tile: u32) -> u32 { return min((tile + 1u) * TILE, arrayLength(&x)); }

@compute @workgroup_size(1)
fn count_digits(@builtin(workgroup_id) tile: vec3u) {
    var seen: array<u32, 256>;
    for (var i = tile.x * TILE; i < end_of(tile.x); i++) {
        seen[digit_of(x[i])]++;
    }
    for (var digit = 0u; digit < 256u; digit++) {
        counts[slot_of(digit, tile.x)] = seen[digit];
    }
}

@compute @workgroup_size(1)
fn scatter(@builtin(workgroup_id) tile: vec3u) {
    var targets: array<u32, 256>;
    for (var digit = 0u; digit < 256u; digit++) {
        targets[digit] = first_target_of(digit, tile.x);
    }
    for (var i = tile.x * TILE; i < end_of(tile.x); i++) {
        let bits = x[i];
        let place = targets[digit_of(bits)];
        targets[digit_of(bits)] = place + 1u;
        moved[place] = bits;
#ifdef INDICES
        moved_indices[place] = index_of(i);
#endif
    }
}

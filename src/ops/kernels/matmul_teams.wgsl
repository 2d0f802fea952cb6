// For a group of TEAMS teams of LANES threads, both powers of two, and a type Total.

var<workgroup> totals: array<array<Total, LANES>, TEAMS>;

// Gives team 0 the sum of its lane's values in all teams.
fn sum_of_teams(value: Total, lane: u32, team: u32) -> Total {
    var total = value;
#if TEAMS > 1
    for (var half = u32(TEAMS) / 2u; half > 0u; half /= 2u) {
        if team >= half && team < 2u * half {
            totals[team][lane] = total;
        }
        workgroupBarrier();
        if team < half {
            total += totals[team + half][lane];
        }
    }
    workgroupBarrier();
#endif
    return total;
}

"""Statistics of a grid's cells, which are gathered as the cells are loaded."""

from libc.math cimport INFINITY, isnan

from fastgrid._runtime.simd cimport lane_max, lane_sum, nan_to_zero, splat, vector, vmax, vmin


cdef struct Stats:
    double lowest, highest  # of the cells with data
    double peak  # the largest magnitude
    double energy  # the sum of squares, if it was asked for
    bint missing  # whether some cell has no data

cdef struct LaneStats:
    # Running statistics, with a set for each lane.
    vector lowest, highest, energy
    vector total  # of no use, except that a missing cell turns it to NaN


cdef inline LaneStats new_lane_stats() noexcept nogil:
    return LaneStats(splat(INFINITY), splat(-INFINITY), splat(0), splat(0))


cdef inline vector observe(LaneStats* lanes, vector cells, bint with_energy) noexcept nogil:
    """Add cells to the statistics, and return them with zeros for the missing ones."""
    lanes.total += cells
    lanes.lowest = vmin(cells, lanes.lowest)
    lanes.highest = vmax(cells, lanes.highest)
    cells = nan_to_zero(cells)
    if with_energy:
        lanes.energy += cells * cells
    return cells


cdef inline LaneStats merged(LaneStats a, LaneStats b) noexcept nogil:
    return LaneStats(vmin(a.lowest, b.lowest), vmax(a.highest, b.highest), a.energy + b.energy,
                     a.total + b.total)


cdef inline double lane_min(vector v) noexcept nogil:
    return -lane_max(-v)


cdef inline Stats reduce_lanes(const LaneStats* lanes) noexcept nogil:
    cdef Stats stats
    stats.lowest = lane_min(lanes.lowest)
    stats.highest = lane_max(lanes.highest)
    stats.peak = max(stats.highest, -stats.lowest, 0)
    stats.energy = lane_sum(lanes.energy)
    stats.missing = isnan(lane_sum(lanes.total))
    return stats


cdef inline void add_stats(Stats* stats, const Stats* more) noexcept nogil:
    stats.lowest = min(stats.lowest, more.lowest)
    stats.highest = max(stats.highest, more.highest)
    stats.peak = max(stats.peak, more.peak)
    stats.energy += more.energy
    stats.missing |= more.missing

"""A lower bound on the length of a route within a budget, by Lagrangian relaxation.

Drop the budget, and charge a penalty λ for each removal instead, so that a route costs its length
plus λ times its removals. Let c(v) be the least such cost from the cell v to the goal. A route from
v that may make only k removals is then at least c(v) − λk long (Handler and Zang, 1980).

That holds for any λ ≥ 0. penalties.pxi finds the costs, and budget.pxi prunes by the bound.
"""

from libc.stdint cimport INT32_MAX, int64_t

from fastgrid._obstacles.lazy_grid cimport LazyGrid, allocate_around, number_at
from fastgrid._obstacles.terrain cimport Position

cdef enum:
    COST_UNIT = 1 << 15  # about a fourteenth of a step, so that a cost fits 32 bits

cdef struct Bound:
    int64_t penalty  # λ
    LazyGrid costs  # c(v) in COST_UNITs, rounded down, plus 1; or 0 if it was not recorded
    int64_t start_cost  # c(start). No cell whose cost was not recorded costs less.


cdef inline int record_cost(Bound* bound, Position cell, int64_t cost) except -1 nogil:
    allocate_around(&bound.costs, cell.row)
    number_at(&bound.costs, cell)[0] = min(cost // COST_UNIT + 1, <int64_t>INT32_MAX)
    return 0


cdef inline int64_t least_cost(const Bound* bound, Position cell) noexcept nogil:
    """At most c(cell)."""
    cdef int64_t recorded = 0
    if bound.costs.top <= cell.row < bound.costs.bottom:
        recorded = number_at(&bound.costs, cell)[0]
    return (recorded - 1) * COST_UNIT if recorded else bound.start_cost


cdef inline int64_t least_length_from(const Bound* bound, Position cell,
                                      int64_t removals) noexcept nogil:
    """No route from a cell to the goal, with at most so many removals, is shorter than this."""
    return least_cost(bound, cell) - bound.penalty * removals


cdef inline int64_t least_length(const Bound* bound, int64_t budget) noexcept nogil:
    """No whole route within the budget is shorter than this."""
    return bound.start_cost - bound.penalty * budget

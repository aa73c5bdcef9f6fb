"""The rule of ties.pxd, for the searches that are written in Python."""

from libc.math cimport INFINITY


cdef class Tie:
    """The sums that tie with a maximum, which are those from `floor` up."""

    cdef readonly double floor

    def __init__(self, double maximum, double least=-INFINITY):
        self.floor = tie_floor(maximum, least)

    def winner(self, sites):
        """The site that wins among these. If none of them ties, it is the first of the highest."""
        cdef double floor = min(self.floor, max([site.value for site in sites]))
        best = None
        for site in sites:
            if site.value < floor:
                continue
            if best is None or comes_first(Cell(site.row, site.col), Cell(best.row, best.col)):
                best = site
        return best

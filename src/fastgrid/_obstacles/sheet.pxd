"""A number for each cell of a map, which starts as 0. Only the rows that are reached take memory.

A search spreads from one cell, so those rows follow one another.
"""

from libc.stdint cimport int32_t
from libc.stdlib cimport free

from fastgrid._obstacles.search cimport zeros
from fastgrid._obstacles.terrain cimport Map

cdef struct Sheet:
    int32_t** rows  # Like the map, they have a border of one cell.
    Py_ssize_t width
    Py_ssize_t top, bottom  # The rows from `top` until `bottom` have memory.


cdef inline void release_sheet(Sheet* sheet) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(sheet.top, sheet.bottom):
        free(sheet.rows[row + 1])
    free(sheet.rows)


cdef inline int start_sheet(Sheet* sheet, const Map* map, Py_ssize_t row) except -1 nogil:
    release_sheet(sheet)
    sheet[0] = Sheet(NULL, map.cols + 2, row, row)
    sheet.rows = <int32_t**>zeros((map.rows + 2) * sizeof(int32_t*))
    return 0


cdef inline int32_t* blank_row(const Sheet* sheet) except NULL nogil:
    return <int32_t*>zeros(sheet.width * sizeof(int32_t))


cdef inline int reach_row(Sheet* sheet, Py_ssize_t row) except -1 nogil:
    """Give memory to a row, and to the two beside it."""
    while sheet.top >= row:
        sheet.rows[sheet.top] = blank_row(sheet)
        sheet.top -= 1
    while sheet.bottom <= row + 1:
        sheet.rows[sheet.bottom + 1] = blank_row(sheet)
        sheet.bottom += 1
    return 0


cdef inline int32_t* number_at(const Sheet* sheet, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    return sheet.rows[row + 1] + col + 1

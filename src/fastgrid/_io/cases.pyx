"""Read the three contest formats, a case at a time.

A case is a header of three numbers and then its cells: a row to a line, a value to a line, or all
on one line. Its first line of cells fixes which, so a short row can never shift the grid.
"""

from libc.math cimport floor
from libc.stdint cimport uint8_t

from fastgrid._runtime.buffer cimport BOOL, FLOAT64, Buffer

from fastgrid._limits import MAX_CELLS

include "fastgrid/_io/lines.pxi"

HEADERS = {"xm": ("n", "m", "r"), "deblur": ("W", "H", "D"), "reach": ("N", "M", "T")}


cdef str counted(Py_ssize_t count):
    return "1 value" if count == 1 else f"{count} values"


cdef wrong_length(Py_ssize_t line, Py_ssize_t found, Py_ssize_t per_line, Py_ssize_t cols):
    if per_line == 1 and cols > 1:
        return fault(line, "this line has several values, but the case began with a short row or "
                           f"one value to a line; a row has {cols}")
    if found < cols:
        return fault(line, f"the row is short: {found} of {cols} values")
    return fault(line, f"the row is long: more than {counted(cols)}")


cdef class Cases:
    """Yields (grid, parameter) for each case. A grid is good until the next is asked for.

    `read_into` fills the start of a buffer and returns the count, which is 0 at the end.
    """

    cdef Lines lines
    cdef tuple names
    cdef bint is_xm, is_deblur, is_reach
    cdef bint has_ended
    cdef readonly Py_ssize_t number, header_line  # of the case in hand

    def __init__(self, read_into, str command):
        self.lines = Lines(read_into)
        self.lines.allows_titles = True
        self.names = HEADERS[command]
        self.is_xm = command == "xm"
        self.is_deblur = command == "deblur"
        self.is_reach = command == "reach"

    def has_more(self):
        """Whether some of the next case has come already."""
        return self.lines.has_more()

    def detach(self):
        """Leave the grid in hand good for as long as it is held."""
        cdef Py_ssize_t cells = self.lines.count
        self.lines.count = 0
        self.lines.move_values(cells)

    def __iter__(self):
        return self

    def __next__(self):
        self.number += 1
        try:
            self.has_ended = self.has_ended or not self.read_header()
            if self.has_ended:
                raise StopIteration
            self.check_header()
            return self.read_case()
        except ValueError as error:
            raise ValueError(f"case {self.number}, {error}") from None

    cdef bint read_header(self) except -1:
        """Read three numbers, on one line or on three. False if there are no more cases."""
        cdef Lines lines = self.lines
        lines.count = 0
        lines.binary_width = 0
        self.header_line = lines.read_line(3)
        lines.allows_titles = False
        cdef Py_ssize_t found = lines.count
        if found == 0:
            if self.number == 1 and lines.saw_title:
                raise fault(1, f"no line starts with a header, {' '.join(self.names)}")
            return False
        if not (found == 3 or (found == 1 and self.read_lone_value() and self.read_lone_value())):
            raise fault(self.header_line,
                        f"the header has {counted(found)}; expected {' '.join(self.names)}")
        return not (self.is_deblur and lines.values[0] == lines.values[1] == lines.values[2] == 0)

    cdef bint read_lone_value(self) except -1:
        """Whether the next line has just one value."""
        cdef Py_ssize_t before = self.lines.count
        self.lines.read_line(2)
        return self.lines.count == before + 1

    cdef int check_header(self) except -1:
        cdef const double* header = self.lines.values
        cdef bint is_side
        cdef int k
        for k in range(3):
            is_side = k < 2
            if is_side and header[k] < 1:
                cause = f"is {header[k]:g}, but must be at least 1"
            elif header[k] < 0:
                cause = f"is {header[k]:g}, but must be 0 or more"
            elif header[k] != floor(header[k]) and (is_side or not self.is_xm):
                cause = f"is {header[k]}, but must be a whole number"
            else:
                continue
            raise fault(self.header_line, f"{self.names[k]} {cause}")
        if header[0] * header[1] > MAX_CELLS:
            raise fault(self.header_line,
                        f"{header[0]:g} by {header[1]:g} is past the limit of {MAX_CELLS:,} cells")
        return 0

    cdef tuple read_case(self):
        """The grid that follows the header, and the header's third number."""
        cdef Lines lines = self.lines
        cdef Py_ssize_t rows = <Py_ssize_t>lines.values[0]
        cdef Py_ssize_t cols = <Py_ssize_t>lines.values[1]
        cdef Py_ssize_t k
        parameter = lines.values[2] if self.is_xm else int(lines.values[2])
        if self.is_deblur:
            rows, cols = cols, rows
        if self.is_reach:
            lines.binary_width = cols
        self.read_cells(rows * cols, cols)
        if not self.is_reach:
            return Buffer.wrap(lines.memory, lines.values, rows, cols, FLOAT64), parameter
        for k in range(rows * cols):  # from doubles to bytes, in place
            (<uint8_t*>lines.values)[k] = lines.values[k] != 0
        return Buffer.wrap(lines.memory, lines.values, rows, cols, BOOL), parameter

    cdef int read_cells(self, Py_ssize_t cells, Py_ssize_t cols) except -1:
        """Each line is asked for one value too many, which shows whether it is too long."""
        cdef Lines lines = self.lines
        cdef Py_ssize_t before, found, line, last_line = self.header_line
        cdef Py_ssize_t per_line = 0  # until the first line of cells fixes it
        lines.count = 0
        if lines.line.values:  # The header's line has not ended.
            lines.read_line(cells + 1)
            if lines.count not in (0, cells):
                raise fault(last_line, f"the header's line must hold {' '.join(self.names)} alone, "
                                       f"or with all {counted(cells)} of the case")
        while lines.count < cells:
            before = lines.count
            line = lines.read_line((per_line or cells) + 1)
            found = lines.count - before
            if not found:
                raise fault(last_line, f"the input ends after {before} of {counted(cells)}")
            if not per_line and found in (cols, 1, cells):
                per_line = found
            if found != per_line:
                raise wrong_length(line, found, per_line, cols)
            last_line = line
        return 0

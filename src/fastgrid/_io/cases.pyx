"""Read the three stdin formats, a case at a time.

A case is a header of three numbers and then its cells: a row to a line, a value to a line, or all
on one line. Its first line of cells fixes which, so a short row can never shift the grid. Input
is taken in chunks that end at a separator, and nothing past a case's last line is waited for.
"""

from cpython.bytearray cimport PyByteArray_AS_STRING
from cpython.conversion cimport PyOS_string_to_double
from libc.math cimport floor, isfinite
from libc.stdint cimport uint8_t
from libc.string cimport memcmp, memcpy, memmove

from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport BOOL, FLOAT64, Buffer

from fastgrid._limits import MAX_CELLS, MAX_MAP_SIDE

include "fastgrid/_io/decimals.pxi"

HEADERS = {"xm": ("n", "m", "r"), "deblur": ("W", "H", "D"), "reach": ("N", "M", "T")}

cdef enum:
    CHUNK = 1 << 18
    LARGE_ROOM = 1 << 18  # values in a huge page, which costs less than growing through small ones
    SHORT_ROW = 16  # too few values to fill the vectors
    TRIES = 2  # at plain rows that may fail in turn, as one does where the text in hand ends

cdef enum Gap:  # what lies between two values
    BLANK = 1
    COMMA = 2
    SEMICOLON = 4
    EMPTY_CELL = 8


cdef inline bint starts_number(const uint8_t* text) noexcept:
    text += text[0] in b"+-"
    return is_digit(text[text[0] == b"."])


cdef inline bint is_nan(const uint8_t* text) noexcept:
    """A header that starts with this is faulty; taken for a title, it would shift the case."""
    return (memcmp(text, b"nan", 3) == 0 or memcmp(text, b"NaN", 3) == 0) and ENDS_TOKEN[text[3]]


cdef str counted(Py_ssize_t count, str noun):
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def fault_at(case, line, cause):
    return ValueError(f"case {case}, line {line}: {cause}")


cdef class Cases:
    """Yields (grid, parameter) for each case. A grid is good until the next is asked for.

    `read_into` fills the start of a buffer and returns the count, which is 0 at the end.
    """

    cdef object read_into
    cdef tuple names
    cdef bint is_deblur, is_reach

    cdef bytearray text
    cdef const uint8_t* cursor
    cdef const uint8_t* limit  # just past the last separator that has come, so no token is cut
    cdef Py_ssize_t filled
    cdef bint exhausted, ended, after_return

    cdef Py_ssize_t case, header_line, line
    cdef bint titled
    cdef Py_ssize_t on_line  # values so far; 0 once the line has ended
    cdef int gap, gaps  # since the last value, and between any two on this line
    cdef Py_ssize_t tight_commas  # those with a digit on both sides
    cdef bint after_digit

    cdef Arena store
    cdef double* values
    cdef Py_ssize_t count, room
    cdef Py_ssize_t packed_width  # of a row of 0s and 1s; 0 when reading any numbers

    def __init__(self, read_into, str command):
        self.read_into, self.names = read_into, HEADERS[command]
        self.is_deblur, self.is_reach = command == "deblur", command == "reach"
        self.text = bytearray(CHUNK)
        self.cursor = self.limit = <uint8_t*>PyByteArray_AS_STRING(self.text)
        self.line = 1
        self.make_room(1024)

    def place(self):
        """The number of the case in hand, and the line of its header."""
        return self.case, self.header_line

    def has_more(self):
        """Whether some of the next case has come already."""
        cdef const uint8_t* end = <uint8_t*>PyByteArray_AS_STRING(self.text) + self.filled
        cdef const uint8_t* text = self.cursor
        while text < end and ENDS_TOKEN[text[0]]:
            text += 1
        return text < end

    def detach(self):
        """Leave the grid in hand good for as long as it is held."""
        cdef Py_ssize_t cells = self.count
        self.count = self.room = 0
        self.make_room(cells)

    cdef fault(self, cause, line=None):
        return fault_at(self.case, line or self.header_line, cause)

    cdef int make_room(self, Py_ssize_t needed) except -1:
        """Room follows the values that have come, never a header's claim."""
        cdef Py_ssize_t room = max(needed, 2 * self.room, LARGE_ROOM if self.room else 0)
        cdef Arena store = Arena()
        cdef double* values = <double*>store.take(room, sizeof(double))
        if self.count:
            memcpy(values, self.values, self.count * sizeof(double))
        self.store, self.values, self.room = store, values, room
        return 0

    cdef bint refill(self) except -1:
        """Bring in more whole tokens. False at the end of the input."""
        cdef uint8_t* text = <uint8_t*>PyByteArray_AS_STRING(self.text)
        cdef Py_ssize_t end = 0, checked
        if self.exhausted:
            return False
        self.filled -= self.limit - text
        memmove(text, self.limit, self.filled)
        while not end:
            if self.filled >= len(self.text) - SLACK:
                if self.filled > MAX_MAP_SIDE:
                    raise self.fault(f"a value is over {MAX_MAP_SIDE:,} bytes long", self.line)
                self.text = self.text + bytes(len(self.text))
                text = <uint8_t*>PyByteArray_AS_STRING(self.text)
            checked = self.filled
            self.filled += self.read_into(memoryview(self.text)[checked : len(self.text) - SLACK])
            if self.filled == checked:
                self.exhausted, text[checked] = True, b"\n"
                self.filled += 1
            end = self.filled
            while end > checked and not ENDS_TOKEN[text[end - 1]]:
                end -= 1
            end = end if end > checked else 0
        self.cursor, self.limit = text, text + end
        return True

    cdef str decode(self, const uint8_t* start, const uint8_t* end):
        try:
            if end[0] != 0:
                return (<const char*>start)[: end - start].decode()
        except UnicodeDecodeError:
            pass
        raise self.fault("the text is not UTF-8; save the file as UTF-8", self.line)

    cdef int skip_remark(self) except -1:
        """Move to the end of the line, over a comment or a title."""
        cdef const uint8_t* end
        while True:
            end = self.cursor
            while end < self.limit - 1 and end[0] not in b"\r\n\0":
                end += 1
            self.decode(self.cursor, end)
            self.cursor = end
            if end[0] in b"\r\n":
                return 0
            self.refill()

    cdef int read_token(self) except -1:
        """Take the token at the cursor, of a kind that `read_decimal` leaves alone."""
        cdef const uint8_t* start = self.cursor
        cdef const uint8_t* end = start
        cdef char* parsed = NULL
        cdef double value = 0
        cdef bint digits = True
        cdef Py_ssize_t k
        while not ENDS_TOKEN[end[0]]:
            digits &= is_digit(end[0])
            end += 1
        self.cursor = end
        if self.packed_width and digits and end[0] != 0:
            for k in range(end - start):
                digits &= start[k] <= b"1"
            if digits and (end - start == 1 or (end - start == self.packed_width
                                                and self.count % self.packed_width == 0)):
                if self.count + (end - start) > self.room:
                    self.make_room(self.count + (end - start))
                for k in range(end - start):
                    self.values[self.count + k] = start[k] - 48
                self.count += end - start
                return 0
        elif starts_number(start) and end[0] != 0:
            value = PyOS_string_to_double(<const char*>start, &parsed, NULL)
        if parsed == <char*>end and (value in (0, 1) if self.packed_width else isfinite(value)):
            self.values[self.count] = value
            self.count += 1
            return 0

        token = self.decode(start, end)
        token = repr(token if len(token) <= 40 else token[:37] + "...")
        if self.packed_width:
            cause = f"is neither a cell (0 or 1) nor a packed row of {self.packed_width} cells"
        else:
            cause = "is too large" if parsed == <char*>end else "is not a number"
        raise self.fault(f"{token} {cause}", self.line)

    cdef void read_run(self, Py_ssize_t stop) noexcept:
        """The hot loop: plain decimals, each followed by the same one-byte gap as the last."""
        cdef const uint8_t* cursor = self.cursor
        cdef const uint8_t* limit = self.limit
        cdef const uint8_t* end
        cdef double* value = self.values + self.count
        cdef double* last = self.values + min(stop, self.room) - 1
        cdef uint8_t separator = cursor[0]
        if separator in b" \t" and last - value > SHORT_ROW:
            value += read_words(&cursor, limit, separator, stop + 1, value, last + 1 - value)
        while value <= last and cursor[0] == separator and cursor + 1 < limit:
            end = read_decimal(cursor + 1, value)
            if end == NULL:
                break
            if separator == b",":
                self.tight_commas += is_digit((cursor - 1)[0]) & is_digit(cursor[1])
            cursor, value = end, value + 1
        if cursor != self.cursor:
            self.gaps |= COMMA if separator == b"," else SEMICOLON if separator == b";" else BLANK
        self.cursor, self.count = cursor, value - self.values

    cdef int take_values(self, Py_ssize_t stop) except -1:
        """Take the token at the cursor, and any plain run after it."""
        cdef Py_ssize_t before = self.count
        cdef const uint8_t* end = NULL
        if self.gap & EMPTY_CELL or (self.gap & (COMMA | SEMICOLON) and not self.on_line):
            raise self.fault("a cell is empty", self.line)
        if self.on_line:
            self.gaps |= self.gap
            self.tight_commas += self.gap == COMMA and self.after_digit and is_digit(self.cursor[0])
        if self.count == self.room:
            self.make_room(self.count + 1)
        if not self.packed_width:
            end = read_decimal(self.cursor, self.values + self.count)
        if end == NULL:
            self.read_token()
        else:
            self.cursor, self.count = end, self.count + 1
            if end[0] in b" ,;\t":
                self.read_run(stop)
        self.gap, self.after_digit = 0, is_digit((self.cursor - 1)[0])
        self.on_line += self.count - before
        return 0

    cdef int check_commas(self) except -1:
        # "1,5;" may be one value and a separator, but "1,2,3;" is three.
        if self.tight_commas and (self.gaps & (BLANK | SEMICOLON)
                                  or (self.tight_commas == 1 and self.gap & SEMICOLON)):
            raise self.fault("a comma between digits, on a line with other separators, looks "
                             "like a decimal comma; write a point, as in 1.5", self.line)
        return 0

    cdef Py_ssize_t read_line(self, Py_ssize_t most) except -1:
        """Read values to the end of a line, or until `most` have come. Return the line's number.

        Blank lines are passed over. No value comes at the end of the input or of an open line.
        """
        cdef Py_ssize_t stop = self.count + most
        cdef uint8_t byte
        cdef bint had_values
        while self.count < stop and (self.cursor < self.limit or self.refill()):
            byte = self.cursor[0]
            if byte in b"\r\n":
                self.check_commas()
                had_values = self.on_line
                self.line += not (byte == b"\n" and self.after_return)
                self.cursor, self.after_return = self.cursor + 1, byte == b"\r"
                self.on_line = self.tight_commas = self.gap = self.gaps = 0
                if had_values:
                    return self.line - 1
                continue
            self.after_return = False
            if byte in b" \t\f\v":
                self.cursor, self.gap = self.cursor + 1, self.gap | BLANK
            elif byte in b",;":
                self.gap |= EMPTY_CELL if self.gap & (COMMA | SEMICOLON) else 0
                self.gap |= COMMA if byte == b"," else SEMICOLON
                self.cursor += 1
            elif byte == b"#":
                self.skip_remark()
            elif self.on_line or starts_number(self.cursor):
                self.take_values(stop)
            elif memcmp(self.cursor, b"\xef\xbb\xbf", 3) == 0:
                self.cursor += 3
            elif self.case == 1 and not self.header_line and not is_nan(self.cursor):
                self.titled = True
                self.skip_remark()
            else:
                self.take_values(stop)
        self.check_commas()
        return self.line

    cdef tuple read_header(self):
        """Three numbers on one line or on three; None at the end of the input."""
        self.count = self.packed_width = self.header_line = 0
        self.header_line = self.read_line(3)
        if self.count == 0:
            if self.case == 1 and self.titled:
                raise self.fault(f"no line starts with a header, {' '.join(self.names)}", 1)
            return None
        cdef Py_ssize_t before, found = self.count
        while found == 1 and self.count < 3:
            before = self.count
            self.read_line(2)
            if self.count != before + 1:
                self.count = 0
                break
        if self.count != 3:
            raise self.fault(
                f"the header has {counted(found, 'value')}; expected {' '.join(self.names)}"
            )
        return self.values[0], self.values[1], self.values[2]

    cdef Py_ssize_t read_plain_rows(self, Py_ssize_t cols, Py_ssize_t cells) noexcept nogil:
        """From a line's start, take rows of short decimals with single spaces. Count them."""
        cdef const uint8_t* end = self.cursor - 1
        cdef Py_ssize_t rows = read_words(&end, self.limit, b" ", cols, self.values + self.count,
                                          min(cells, self.room) - self.count) // cols
        if rows:
            while end[0] != b"\n":
                end -= 1
            self.cursor, self.after_return = end + 1, False
            self.count, self.line = self.count + rows * cols, self.line + rows
        return rows

    cdef int read_cells(self, Py_ssize_t rows, Py_ssize_t cols) except -1:
        cdef Py_ssize_t before, found, line = self.header_line, cells = rows * cols, per_line = 0
        cdef int tries = 0 if self.is_reach else TRIES
        self.count, self.packed_width = 0, cols if self.is_reach else 0
        if self.on_line:
            self.read_line(cells + 1)
            if self.count not in (0, cells):
                raise self.fault(f"the header's line must hold {' '.join(self.names)} alone, "
                                 f"or with all {counted(cells, 'value')} of the case")
        while self.count < cells:
            if tries and per_line in (0, cols):
                with nogil:  # Another thread may be solving the last case.
                    found = self.read_plain_rows(cols, cells)
                tries = TRIES if found else tries - 1
                if found:
                    per_line, line = cols, self.line - 1
                if self.count == cells:
                    break
            before = self.count
            found = self.read_line((per_line or cells) + 1)
            if self.count == before:
                raise self.fault(f"the input ends after {before} of {counted(cells, 'value')}",
                                 line)
            line, found = found, self.count - before
            if not per_line and found in (cols, 1, cells):
                per_line = found
            if found == per_line:
                continue
            if per_line == 1 and cols > 1:
                raise self.fault("this line has several values, but the case began with a short "
                                 f"row or one value to a line; a row has {cols}", line)
            if found < cols:
                raise self.fault(f"the row is short: {found} of {cols} values", line)
            raise self.fault(f"the row is long: more than {counted(cols, 'value')}", line)
        return 0

    def __iter__(self):
        return self

    def __next__(self):
        cdef Py_ssize_t k, rows, cols
        cdef double value
        self.case += 1
        header = None if self.ended else self.read_header()
        if header is None or (self.is_deblur and header == (0, 0, 0)):
            self.ended = True
            raise StopIteration
        for k in range(3):
            value = header[k]
            if value < (k < 2):
                least = "at least 1" if k < 2 else "0 or more"
                raise self.fault(f"{self.names[k]} is {value:g}, but must be {least}")
            if value != floor(value) and (k < 2 or self.is_deblur or self.is_reach):
                raise self.fault(f"{self.names[k]} is {value}, but must be a whole number")
        if self.values[0] * self.values[1] > MAX_CELLS:
            raise self.fault(f"{header[0]:g} by {header[1]:g} is past the limit of "
                             f"{MAX_CELLS:,} cells")
        rows = <Py_ssize_t>self.values[self.is_deblur]
        cols = <Py_ssize_t>self.values[not self.is_deblur]
        self.read_cells(rows, cols)
        if self.is_reach:
            for k in range(self.count):
                (<uint8_t*>self.values)[k] = self.values[k] != 0
        grid = Buffer.wrap(self.store, self.values, rows, cols, BOOL if self.is_reach else FLOAT64)
        return grid, int(header[2]) if self.is_deblur or self.is_reach else header[2]

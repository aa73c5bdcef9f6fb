"""Lay out an obstacle map for searching, whole or a patch at a time. terrain.pxd has the form."""

from libc.string cimport memset

from fastgrid._runtime.buffer cimport Box, Buffer, read_doubles
from fastgrid._runtime.simd cimport ceil_div

from fastgrid._limits import MAX_CELLS, MAX_MAP_SIDE

cdef enum:
    STRIP = 1024  # cells of a row that are laid out at a time, so that scratch fits on the stack


def check_size(rows, cols):
    if (rows + 2) * (cols + 1) > MAX_CELLS or max(rows, cols) >= MAX_MAP_SIDE:
        raise ValueError(
            f"a map of {rows:,} by {cols:,} is past the limit of {MAX_CELLS:,} cells, "
            f"border included, and {MAX_MAP_SIDE:,} a side"
        )


cdef class Terrain:
    """A map that is laid out whole, and its memory. A search writes on it.

    To search as if every obstacle were free, or a wall, give that as `obstacle_ground`.
    """

    def __init__(self, Buffer obstacles, Buffer walls=None, Ground obstacle_ground=OBSTACLE):
        self.attach(obstacles, walls, obstacle_ground)
        with nogil:
            self.lay_out()

    cdef int attach(self, Buffer obstacles, Buffer walls, Ground obstacle_ground) except -1:
        """Hold on to the caller's arrays, and take memory for the cells."""
        cdef Map* map = &self.map
        map.rows, map.cols = obstacles.source.rows, obstacles.source.cols
        check_size(map.rows, map.cols)
        self.obstacles = obstacles
        self.walls = walls
        self.memory = Arena()
        map.obstacles = &obstacles.source
        map.walls = NULL if walls is None else &walls.source
        map.obstacle_ground = obstacle_ground
        map.pitch = map.cols + 1
        # The border's top left corner comes just before index 0.
        map.ground = <uint8_t*>self.memory.take(1 + (map.rows + 2) * map.pitch, 1) + 1
        return 0

    cdef void lay_out(self) noexcept nogil:
        """Lay out every cell afresh."""
        lay_box(&self.map, Box(0, 0, self.map.rows, self.map.cols))

    cdef void forget_patches(self) noexcept nogil:
        """Have each patch of a lazy terrain laid out afresh, when a search next comes to it."""
        memset(self.map.patches, BLANK, self.map.patch_rows * self.map.patch_cols)


cdef Terrain lazy_terrain(Buffer obstacles, Buffer walls):
    """A terrain with nothing laid out. A search starts with `forget_patches` or `lay_out`."""
    cdef Terrain terrain = Terrain.__new__(Terrain)
    terrain.attach(obstacles, walls, OBSTACLE)
    cdef Map* map = &terrain.map
    map.patch_rows = ceil_div(map.rows, 1 << PATCH_ROW_BITS)
    map.patch_cols = ceil_div(map.cols, 1 << PATCH_COL_BITS)
    map.patches = <uint8_t*>terrain.memory.take(map.patch_rows, map.patch_cols)
    return terrain


cdef void surround_patch(const Map* map, Py_ssize_t patch_row, Py_ssize_t patch_col) noexcept nogil:
    """Lay out those that are still blank, of a patch and the eight around it."""
    cdef Py_ssize_t i, j
    for i in range(max(patch_row - 1, 0), min(patch_row + 2, map.patch_rows)):
        for j in range(max(patch_col - 1, 0), min(patch_col + 2, map.patch_cols)):
            if map.patches[i * map.patch_cols + j] == BLANK:
                map.patches[i * map.patch_cols + j] = LAID
                lay_box(map, patch_box(map, i, j))
    map.patches[patch_row * map.patch_cols + patch_col] = SURROUNDED


cdef inline Box patch_box(const Map* map, Py_ssize_t patch_row,
                          Py_ssize_t patch_col) noexcept nogil:
    cdef Py_ssize_t top = patch_row << PATCH_ROW_BITS
    cdef Py_ssize_t left = patch_col << PATCH_COL_BITS
    cdef Py_ssize_t rows = min(map.rows - top, 1 << PATCH_ROW_BITS)
    cdef Py_ssize_t cols = min(map.cols - left, 1 << PATCH_COL_BITS)
    return Box(top, left, rows, cols)


cdef void lay_box(const Map* map, Box box) noexcept nogil:
    """Lay out the cells of a box, and any of the border that it touches."""
    cdef Py_ssize_t row, col
    cdef Py_ssize_t bottom = box.top + box.rows
    cdef Py_ssize_t right = box.left + box.cols
    for row in range(box.top, bottom):
        for col from box.left <= col < right by STRIP:
            lay_strip(map, row, col, min(right - col, <Py_ssize_t>STRIP))
        if box.left == 0:
            map.ground[index_of(map, row, -1)] = WALL
        if right == map.cols:
            map.ground[index_of(map, row, right)] = WALL
    if box.top == 0:
        memset(map.ground + index_of(map, -1, box.left - 1), WALL, box.cols + 2)
    if bottom == map.rows:
        memset(map.ground + index_of(map, bottom, box.left - 1), WALL, box.cols + 2)


cdef inline void lay_strip(const Map* map, Py_ssize_t row, Py_ssize_t col,
                           Py_ssize_t count) noexcept nogil:
    cdef uint8_t[STRIP] scratch
    cdef uint8_t* ground = map.ground + index_of(map, row, col)
    cdef uint8_t obstacle_ground = map.obstacle_ground
    cdef const uint8_t* flags = flags_of(map.obstacles, row, col, count, scratch)
    cdef Py_ssize_t j
    for j in range(count):
        ground[j] = obstacle_ground if flags[j] else <uint8_t>FREE
    if map.walls != NULL:
        flags = flags_of(map.walls, row, col, count, scratch)
        for j in range(count):
            ground[j] = <uint8_t>WALL if flags[j] else ground[j]


cdef const uint8_t* converted_flags(const Source* source, Py_ssize_t row, Py_ssize_t col,
                                    Py_ssize_t count, uint8_t* scratch) noexcept nogil:
    """`flags_of` for an array of any type and strides. `count` is at most STRIP."""
    cdef double[STRIP] converted
    cdef const double* values = read_doubles(source, row, col, count, converted)
    cdef Py_ssize_t j
    for j in range(count):
        scratch[j] = values[j] != 0
    return scratch

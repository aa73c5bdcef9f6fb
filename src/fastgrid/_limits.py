"""The size limits. Input past one is refused before any work or large allocation."""

# A grid held in memory: cells are numbered with 32-bit integers.
MAX_CELLS = 2**31 - 2**20
# A raster read by windows.
MAX_RASTER_CELLS = 2**40
# A grid for `cover`, which takes 21 bytes a cell.
MAX_COVER_CELLS = 2**29
# The runs of cells or points in the disks of many places at once, which take 8 to 50 bytes each.
MAX_RUNS = 2**28
# The places that are taken along the lines and the edges of `allowed`.
MAX_PLACES = 2**24
# A picture file, which is decoded whole.
MAX_PIXELS = 2**28
# A side of an obstacle map: a coordinate times a direction must fit 32 bits.
MAX_MAP_SIDE = 2**28
# A search within a budget keeps states, each a cell with a count of removals, of 12 bytes. It may
# keep the first number of them, plus the second for each cell that it has reached. Finding a bound
# that prunes them costs about as much as the second.
MAX_ROUTE_STATES = 2**24
ROUTE_STATES_PER_CELL = 12
# Cells in a quarter of the disk or diamond, once it is cut to the grid.
MAX_QUADRANT_CELLS = 2**28
# The factors that `deblur` needs for one shape, in bytes.
MAX_FACTOR_BYTES = 3 * 2**29
# Threads in one call; a larger `workers` gets this many.
MAX_WORKERS = 256

"""The Earth, as the readers of rasters and the sums on the globe both take it."""

EARTH_RADIUS = 6_371_008.8  # the mean, in metres
MAX_EDGE_EXCESS = 1e-3  # the cells by which a saved raster's rounded edges may pass the Earth's

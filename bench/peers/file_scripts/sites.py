"""What a user would write for `fastgrid sites IN --radius R [--field OUT]`: IN R [OUT]."""

import sys

import cv2
import numpy as np
import rasterio

radius = float(sys.argv[2])
with rasterio.open(sys.argv[1]) as source:
    cells = source.read(1, masked=True)
    profile = source.meta
y, x = np.ogrid[-int(radius) : int(radius) + 1, -int(radius) : int(radius) + 1]
kernel = (np.hypot(y, x) < radius) / (1 + np.hypot(y, x))
field = cv2.filter2D(cells.filled(0).astype(float), -1, kernel, borderType=cv2.BORDER_CONSTANT)
row, col = np.unravel_index(np.where(cells.mask, -np.inf, field).argmax(), field.shape)
print(row, col, field[row, col])
if len(sys.argv) > 3:
    with rasterio.open(sys.argv[3], "w", **profile | {"dtype": "float64", "tiled": True}) as out:
        out.write(field, 1)

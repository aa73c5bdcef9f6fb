"""What a user would write for `fastgrid restore IN OUT --distance D`, at 8 bits: IN OUT D."""

import sys

import diplib
import numpy as np
from PIL import Image

distance = int(sys.argv[3])
image = np.atleast_3d(Image.open(sys.argv[1])).astype(np.float32)
y, x = np.ogrid[-distance : distance + 1, -distance : distance + 1]
kernel = (abs(y) + abs(x) <= distance).astype(np.float32)
channels = [
    np.asarray(diplib.FastIterativeShrinkageThresholding(shades, kernel / kernel.sum()))
    for shades in np.moveaxis(image, 2, 0)
]
restored = np.dstack(channels).squeeze()
Image.fromarray(restored.round().clip(0, 255).astype(np.uint8)).save(sys.argv[2])

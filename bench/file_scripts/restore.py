"""What a user would write for `fastgrid restore IN OUT --distance D`, at 8 bits: IN OUT D."""

import sys

import numpy as np
from PIL import Image
from skimage.restoration import richardson_lucy

distance = int(sys.argv[3])
image = np.atleast_3d(Image.open(sys.argv[1])) / 255
y, x = np.ogrid[-distance : distance + 1, -distance : distance + 1]
kernel = abs(y) + abs(x) <= distance
channels = [richardson_lucy(shades, kernel / kernel.sum()) for shades in np.moveaxis(image, 2, 0)]
restored = np.dstack(channels).squeeze() * 255
Image.fromarray(restored.round().clip(0, 255).astype(np.uint8)).save(sys.argv[2])

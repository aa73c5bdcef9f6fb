"""What a user would write for `fastgrid blur IN OUT --distance D`, at 8 bits: IN OUT D."""

import sys

import cv2
import numpy as np
from PIL import Image

distance = int(sys.argv[3])
image = np.asarray(Image.open(sys.argv[1]), dtype=float)
y, x = np.ogrid[-distance : distance + 1, -distance : distance + 1]
kernel = (abs(y) + abs(x) <= distance).astype(float)
sums = cv2.filter2D(image, -1, kernel, borderType=cv2.BORDER_CONSTANT)
counts = cv2.filter2D(np.ones(image.shape[:2]), -1, kernel, borderType=cv2.BORDER_CONSTANT)
sums /= counts if image.ndim == 2 else counts[..., None]
Image.fromarray(sums.round().astype(np.uint8)).save(sys.argv[2])

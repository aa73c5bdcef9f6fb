"""What a user would write for `fastgrid route IN --from A --to B`, on a picture: IN A B."""

import sys

import dijkstra3d
import numpy as np
from PIL import Image

obstacles = np.asarray(Image.open(sys.argv[1]).convert("L")) < 128
start, goal = (tuple(map(int, cell.split(","))) for cell in sys.argv[2:4])
# A removal must outweigh any detour, and a step must cost something or the route wanders.
weights = np.where(obstacles, np.float32(obstacles.size), np.float32(1))
cells = dijkstra3d.dijkstra(weights, start, goal, connectivity=4, bidirectional=True)
removed = cells[obstacles[cells[:, 0], cells[:, 1]]]
print(len(cells) - 1, len(removed), removed.tolist())

"""What each parser must do with any bytes: give a grid, or a one-line ValueError."""

import io

import numpy as np
from PIL import Image

from fastgrid import geo
from fastgrid._io import formats, rasters, ros, tables  # noqa: F401  (for the fuzzer to see)
from fastgrid._io.cases import Cases

SAMPLES = {
    "cases": [
        b"2 2 1\n1 0\n0 1\n3 3 1\n1,0,1\n0,0,1\n1,1,1\n",
        b"Title\r\n2 3 1 # a\r\n001\r\n1;1.0;1e0",
    ],
    "table": [b"a,b\n1,2.5\n,4\n", b'Title;\r\n1,5;"2"\r\n3;NA\r\n;\r\n', b",0,1\n0,7,8\n1,9\t3\n"],
    "points": [b'Name,Lat,Lon,pop\n"A, b",60.0,10,5\nC,60.5,-10.25,\n', b"x;y\n1,5;2\n"],
    "geojson": [
        b'{"features":[{"type":"Feature","geometry":{"type":"Point","coordinates":[1,2]}}]}'
    ],
    "movingai": [b"type octile\nheight 2\nwidth 3\nmap\n.@T\nG.W\n"],
    "ros": [b"image: map.pgm\nmode: trinary\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.2\n"],
    "ascii": [
        b"ncols 2\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 1\nNODATA_value -9\n1 2\n-9 4\n"
    ],
}
SUFFIXES = {
    "table": ".csv",
    "points": ".csv",
    "geojson": ".geojson",
    "movingai": ".map",
    "ros": ".yaml",
    "ascii": ".asc",
}


def read_cases(text, command="xm", chunk=1 << 30):
    stream = io.BytesIO(text.encode() if isinstance(text, str) else text)
    dtype = np.uint8 if command == "reach" else np.float64
    return [
        (np.frombuffer(grid.memory(), dtype).reshape(grid.shape).tolist(), parameter)
        for grid, parameter in Cases(lambda buffer: stream.readinto(buffer[:chunk]), command)
    ]


def cases_outcome(text, command, chunk):
    try:
        return read_cases(text, command, chunk)
    except ValueError as error:
        assert str(error).startswith("case ") and "\n" not in str(error)
        return str(error)


def check(parser, folder, text):
    if parser == "cases":  # where the chunks fall must make no difference
        for command in "xm", "deblur", "reach":
            whole = cases_outcome(text, command, 1 << 30)
            assert whole == cases_outcome(text, command, 1 + len(text) % 7)
        return
    if not (folder / "map.pgm").exists():
        Image.new("L", (3, 2), 254).save(folder / "map.pgm")
    path = folder / f"damaged{SUFFIXES[parser]}"
    path.write_bytes(text)
    try:
        if parser in ("points", "geojson"):
            plan = geo.cover(path, "1km", crs="EPSG:4326")
            assert 0 <= plan.covered <= plan.total
        else:
            cells = formats.read(path, formats.FORMATS).band()
            assert cells.ndim == 2 and cells.size
    except ValueError as error:
        assert str(error).startswith(("/", str(folder)))  # it names the file at fault

"""Give every failure the name of the file that it concerns."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

_EXTRA_OF_MODULE = {
    "matplotlib": "plot",
    **dict.fromkeys(["geopandas", "pyogrio", "pyproj", "rasterio", "shapely"], "raster"),
    **dict.fromkeys(["PIL", "tifffile", "yaml"], "image"),
}


class FileError(ValueError):
    """A fault whose message already names its file."""

    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path}: {cause}")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turn what goes wrong inside into a `FileError` about `path`."""
    try:
        yield
    except FileError:
        raise
    except UnicodeDecodeError as error:
        raise FileError(path, "not UTF-8 text; save it as UTF-8") from error
    except ValueError as error:
        raise FileError(path, error) from error
    except OSError as error:
        raise FileError(path, error.strerror or error) from error
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        if module not in _EXTRA_OF_MODULE:
            raise
        command = f'pip install ".[{_EXTRA_OF_MODULE[module]}]"'
        raise FileError(path, f"needs {module}; in a clone of fastgrid, run {command}") from error


def check_suffix(path: Path, known: Collection[str]) -> str:
    """Return the extension of `path` in lower case, if it is a known one."""
    suffix = path.suffix.lower()
    if suffix not in known:
        raise FileError(path, f"expected a name that ends in {', '.join(known)}")
    return suffix


def check_size(shape: tuple[int, ...], limit: int) -> None:
    """Refuse a shape, as a header claims it, before anything is allocated for it."""
    if not 0 < math.prod(shape) <= limit:
        sides = [*shape[:2], *(side for side in shape[2:] if side > 1)]
        raise ValueError(f"has {' x '.join(map(str, sides))} cells; the limits are 1 and {limit:,}")

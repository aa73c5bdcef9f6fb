"""Write a file whole or not at all, and change nothing that belongs to another.

A GIS keeps more about a raster in side files. Statistics, overviews and a mask go by the raster's
whole name, as in a.tif.ovr. Its place goes by its stem, as in a.prj, and so may be shared with
another data set, such as a.shp. Stale side files would misplace a new raster, so they are replaced
with it, and an output is refused if one of them may be another's.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fastgrid._io.errors import FileError, naming

_SIDES_BY_NAME = (".aux.xml", ".ovr", ".msk")
_WORLD_FILES = (".tfw", ".tifw", ".tiffw", ".wld")
_SIDES_BY_STEM = {".tif": _WORLD_FILES, ".tiff": _WORLD_FILES, ".asc": (".prj",)}
# The usual kinds of data set that read each side file of their stem.
_READERS = {
    ".tfw": (".tif", ".tiff"),
    ".tifw": (".tif", ".tiff"),
    ".tiffw": (".tif", ".tiff"),
    ".wld": (".tif", ".tiff", ".jpg", ".jpeg", ".png", ".gif", ".bmp"),
    ".prj": (".asc", ".shp", ".bil", ".bip", ".bsq", ".flt", ".sdat", ".grd", ".xyz"),
}


def side_files(path: Path) -> list[Path]:
    """Where a GIS would look for more about the raster at `path`."""
    if path.suffix.lower() not in _SIDES_BY_STEM:
        return []
    files = [path.with_name(path.name + ending) for ending in _SIDES_BY_NAME]
    for suffix in _SIDES_BY_STEM[path.suffix.lower()]:
        files += [path.with_suffix(suffix), path.with_suffix(suffix.upper())]
    return files


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before the work starts, an output that cannot or must not be written."""
    target = Path(os.path.realpath(path))
    if not path.exists():
        if not target.parent.is_dir():
            raise FileError(path, "its folder does not exist")
        if not os.access(target.parent, os.W_OK):
            raise FileError(path, "no permission to write in its folder")
    elif any(source.exists() and path.samefile(source) for source in inputs):
        raise FileError(path, "is an input; give the output another name")
    elif not (path.is_file() and os.access(path, os.W_OK)):
        raise FileError(path, "is not a writable file")
    for name in path, target:
        for side in _SIDES_BY_STEM.get(name.suffix.lower(), ()):
            _check_unshared(name, side)


def _check_unshared(path: Path, side: str) -> None:
    """Refuse an output whose side file of this suffix would also be another data set's."""
    namesakes = {other.suffix.lower(): other for other in _namesakes(path)}
    existing = namesakes.pop(side, None)
    if existing is None and side != ".prj":  # A .prj is the only one that is ever written.
        return
    # A side file that was there before the output belongs to whatever else has that stem.
    is_foreign = existing is not None and not path.exists()
    for suffix, other in namesakes.items():
        if is_foreign or suffix in _READERS[side]:
            shared = existing or path.with_suffix(side)
            raise FileError(path, f"would share {shared.name} with {other.name}; use another name")


def _namesakes(path: Path) -> Iterator[Path]:
    """The other files of this stem, as the file system sees it: it may ignore case."""
    for other in path.parent.iterdir():
        if other.stem.casefold() != path.stem.casefold() or not other.is_file():
            continue
        if _is_named(other, path.with_suffix(other.suffix)) and not _is_named(other, path):
            yield other


def _is_named(file: Path, name: Path) -> bool:
    return os.path.lexists(name) and os.path.samestat(file.lstat(), name.lstat())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name to write to, which becomes `path` if all goes well.

    Side files are replaced with it, both beside a symbolic link and beside its target.
    """
    target = Path(os.path.realpath(path))
    # The draft gets a folder of its own, as some formats write a side file too.
    with naming(path), TemporaryDirectory(prefix=".fastgrid-", dir=target.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        if target.exists():
            draft.chmod(target.stat().st_mode)
        _replace_side_files(draft, path)
        _replace_side_files(draft, target)
        draft.replace(target)


def _replace_side_files(draft: Path, path: Path) -> None:
    for old in side_files(path):
        old.unlink(missing_ok=True)
    for new, old in zip(side_files(draft), side_files(path), strict=False):
        if new.exists() and not old.exists():  # Two of the names may differ only in case.
            shutil.copyfile(new, old)

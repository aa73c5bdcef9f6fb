"""Write a file whole or not at all, and change nothing that belongs to another."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fastgrid._io.errors import FileError, naming

# A GIS keeps statistics, overviews and a mask under a raster's whole name, and its place under
# its stem. Other data sets of that stem may then share the file: these are the usual ones.
_BY_NAME = (".aux.xml", ".ovr", ".msk")
_TIFF_SIDES: dict[str, tuple[str, ...]] = dict.fromkeys(
    (".tfw", ".tifw", ".tiffw"), (".tif", ".tiff")
)
_TIFF_SIDES[".wld"] = (".tif", ".tiff", ".jpg", ".jpeg", ".png", ".gif", ".bmp")
_BY_STEM: dict[str, dict[str, tuple[str, ...]]] = {
    ".tif": _TIFF_SIDES,
    ".tiff": _TIFF_SIDES,
    ".asc": {".prj": (".asc", ".shp", ".bil", ".bip", ".bsq", ".flt", ".sdat", ".grd", ".xyz")},
}


def side_files(path: Path) -> list[Path]:
    """Where a GIS would look for more about the raster at `path`."""
    if (by_stem := _BY_STEM.get(path.suffix.lower())) is None:
        return []
    by_name = [path.with_name(path.name + ending) for ending in _BY_NAME]
    return by_name + [path.with_suffix(case) for side in by_stem for case in (side, side.upper())]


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
        for side, users in _BY_STEM.get(name.suffix.lower(), {}).items():
            _check_unshared(name, side, users)


def _check_unshared(path: Path, side: str, users: tuple[str, ...]) -> None:
    mates = {mate.suffix.lower(): mate for mate in _stem_mates(path)}
    found = mates.pop(side, None)
    # One that was there before our output belongs to whatever else has that stem.
    owners = [
        mate for kind, mate in mates.items() if kind in users or (found and not path.exists())
    ]
    if owners and (found or side == ".prj"):
        shared = found or path.with_suffix(side)
        raise FileError(path, f"would share {shared.name} with {owners[0].name}; use another name")


def _stem_mates(path: Path) -> Iterator[Path]:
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
    # A folder rather than a file, as some formats write a side file, such as a .prj.
    with naming(path), TemporaryDirectory(prefix=".fastgrid-", dir=target.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        if target.exists():
            draft.chmod(target.stat().st_mode)
        for name in path, target:
            for old in side_files(name):
                old.unlink(missing_ok=True)
            for new, old in zip(side_files(draft), side_files(name), strict=False):
                if new.exists() and not old.exists():  # Two of the names may differ only in case.
                    shutil.copyfile(new, old)
        draft.replace(target)

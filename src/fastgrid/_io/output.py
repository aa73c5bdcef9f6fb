"""Write a file whole or not at all, and never over an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fastgrid._io.errors import FileError, naming


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before the work starts, an output that cannot or must not be written."""
    if not path.exists():
        folder = Path(os.path.realpath(path)).parent
        if not folder.is_dir():
            raise FileError(path, "its folder does not exist")
        if not os.access(folder, os.W_OK):
            raise FileError(path, "no permission to write in its folder")
    elif any(source.exists() and path.samefile(source) for source in inputs):
        raise FileError(path, "is an input; give the output another name")
    elif not (path.is_file() and os.access(path, os.W_OK)):
        raise FileError(path, "is not a writable file")


@contextmanager
def replacing(path: Path, outdated: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a temporary name to write to, which becomes `path` if all goes well.

    The files of `outdated` describe an older `path`, and go with it.
    """
    target = Path(os.path.realpath(path))
    # A folder rather than a file, as some formats write a companion, such as a .prj.
    with naming(path), TemporaryDirectory(prefix=".fastgrid-", dir=target.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        if target.exists():
            draft.chmod(target.stat().st_mode)
            for companion in outdated:
                companion.unlink(missing_ok=True)
        draft.replace(target)
        for companion in Path(folder).iterdir():
            companion.replace(path.with_name(companion.name))

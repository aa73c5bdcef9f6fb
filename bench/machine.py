"""What a result says of the machine and the software that made it."""

import filecmp
import importlib.metadata
import platform
import re
import sysconfig
from pathlib import Path

import fastgrid
from fastgrid._runtime import dispatch, threads

INSTALLED = Path(fastgrid.__file__).parent
CHECKOUT = Path(__file__).parents[1] / "src" / "fastgrid"
LIBRARIES = [
    "numpy",
    "scipy",
    "opencv-python-headless",
    "scikit-image",
    "diplib",
    "dijkstra3d",
    "tcod",
    "pyastar2d",
    "valeriepieris",
    "exactextract",
]


def describe(cpu):
    """`cpu` is what pytest-benchmark found."""
    vendor = cpu.get("vendor_id_raw") or platform.machine()
    family = cpu.get("family", 0)
    model = cpu.get("model", 0)
    versions = {each.name: each.version for each in importlib.metadata.distributions()}
    return {
        # A brand can be as vague as "AMD EPYC", so it is no key.
        "key": re.sub(r"[^\w-]", "", f"{vendor}-{family}-{model}"),
        "cpu": {"brand": cpu.get("brand_raw"), "vendor": vendor, "family": family, "model": model},
        "fastgrid": fastgrid.__version__,
        "simd": dispatch.LEVEL,
        "threads": threads.thread_count(None),
        "compiler": compiler(),
        "python": platform.python_version(),
        "system": platform.system(),
        "libraries": {name: versions[name] for name in LIBRARIES if name in versions},
    }


def compiler():
    """A compiler signs what it builds. Python's own may have been another."""
    module = Path(threads.__file__).read_bytes()
    signature = re.search(rb"GCC: [ -~]+|[A-Za-z ]*clang version [\d.]+", module)
    return signature[0].decode() if signature else sysconfig.get_config_var("CC")


def runs_this_checkout():
    """Whether the installed Python sources are the checkout's, whose commit a result names."""
    names = [path.relative_to(CHECKOUT) for path in CHECKOUT.rglob("*.py")]
    same, _, _ = filecmp.cmpfiles(CHECKOUT, INSTALLED, names, shallow=False)
    return same == names

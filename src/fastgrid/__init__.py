"""Exact, fast answers about grids: best sites, undoing a blur, and routes through obstacles."""

__version__ = "0.3.0"

# Names load on first use, so that the stdin commands start without NumPy or `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from fastgrid.imaging import (
        Defocus,
        Gaussian,
        Motion,
        NotUniqueError,
        Shake,
        blur,
        deblur,
        find_blur,
        restore,
    )
    from fastgrid.obstacles import (
        UNREACHABLE,
        Pair,
        Route,
        farthest_pair,
        removal_costs,
        removal_route,
    )
    from fastgrid.sites import Cover, Site, best_site, best_sites, cover, disk_mean, disk_sum

__all__ = [
    "UNREACHABLE",
    "Cover",
    "Defocus",
    "Gaussian",
    "Motion",
    "NotUniqueError",
    "Pair",
    "Route",
    "Shake",
    "Site",
    "best_site",
    "best_sites",
    "blur",
    "cover",
    "deblur",
    "disk_mean",
    "disk_sum",
    "farthest_pair",
    "find_blur",
    "removal_costs",
    "removal_route",
    "restore",
]
_NAMES_BY_MODULE = {
    "sites": "Cover Site best_site best_sites cover disk_mean disk_sum",
    "imaging": "Defocus Gaussian Motion NotUniqueError Shake blur deblur find_blur restore",
    "obstacles": "UNREACHABLE Pair Route farthest_pair removal_costs removal_route",
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name == "geo":
        return import_module("fastgrid.geo")
    for module, names in _NAMES_BY_MODULE.items():
        if name in names.split():
            globals()[name] = getattr(import_module(f"fastgrid.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'fastgrid' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

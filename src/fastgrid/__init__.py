"""Exact, fast answers about grids: best sites, undoing a blur, and routes through obstacles."""

__version__ = "0.2.0"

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
_HOMES = {
    "sites": "Cover Site best_site best_sites cover disk_mean disk_sum",
    "imaging": "Defocus Gaussian Motion NotUniqueError Shake blur deblur find_blur restore",
    "obstacles": "UNREACHABLE Pair Route farthest_pair removal_costs removal_route",
}


def __getattr__(name: str) -> object:
    if name == "geo":
        return __import__("fastgrid.geo", fromlist=["Plan"])
    if name not in __all__:
        raise AttributeError(f"module 'fastgrid' has no attribute {name!r}")
    home = next(module for module, names in _HOMES.items() if name in names.split())
    globals()[name] = getattr(__import__(f"fastgrid.{home}", fromlist=[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

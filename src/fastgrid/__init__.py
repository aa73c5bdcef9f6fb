"""Exact, fast answers about grids: best sites, undoing a blur, and routes through obstacles."""

__version__ = "0.1.0"

# Names load on first use, so that the stdin commands start without NumPy or `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from fastgrid.imaging import NotUniqueError, blur, deblur, restore
    from fastgrid.obstacles import (
        UNREACHABLE,
        Pair,
        Route,
        farthest_pair,
        removal_costs,
        removal_route,
    )
    from fastgrid.sites import Site, best_site, best_sites, disk_mean, disk_sum

__all__ = [
    "UNREACHABLE",
    "NotUniqueError",
    "Pair",
    "Route",
    "Site",
    "best_site",
    "best_sites",
    "blur",
    "deblur",
    "disk_mean",
    "disk_sum",
    "farthest_pair",
    "removal_costs",
    "removal_route",
    "restore",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'fastgrid' has no attribute {name!r}")
    from fastgrid import imaging, obstacles, sites

    home = next(module for module in (sites, imaging, obstacles) if hasattr(module, name))
    globals()[name] = getattr(home, name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

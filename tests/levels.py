"""Switch the SIMD level inside one process."""

import sys
from contextlib import contextmanager

from fastgrid._imaging.deblur import select
from fastgrid._runtime import dispatch


def switch_to(level):
    dispatch.LEVEL = level
    for name, module in list(sys.modules.items()):
        for kernel in vars(module).values() if name.startswith("fastgrid.") else ():
            if isinstance(kernel, dispatch.Kernel):
                kernel.__dict__ = {"__name__": kernel.__name__}
    select.cache.clear()


@contextmanager
def using(level):
    usual = dispatch.LEVEL
    switch_to(level)
    try:
        yield
    finally:
        switch_to(usual)

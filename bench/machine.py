"""What identifies a machine's result."""

import platform
import re
import sysconfig
from pathlib import Path

import cpuinfo

from fastgrid._runtime import dispatch, threads


def describe():
    cpu = cpuinfo.get_cpu_info()
    vendor = cpu.get("vendor_id_raw") or platform.machine()
    family, model = cpu.get("family", 0), cpu.get("model", 0)
    # The compiler signs what it builds; Python's own may have been another.
    signature = re.search(
        rb"GCC: [ -~]+|[A-Za-z ]*clang version [\d.]+", Path(threads.__file__).read_bytes()
    )
    return {
        # A brand can be as vague as "AMD EPYC", so it is no key.
        "key": re.sub(r"[^\w-]", "", f"{vendor}-{family}-{model}-{dispatch.LEVEL}"),
        "cpu": {"brand": cpu.get("brand_raw"), "vendor": vendor, "family": family, "model": model},
        "simd": dispatch.LEVEL,
        "threads": threads.thread_count(None),
        "compiler": signature[0].decode() if signature else sysconfig.get_config_var("CC"),
        "python": platform.python_version(),
        "system": platform.system(),
    }

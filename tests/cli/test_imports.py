"""The file commands reach a job through its facade, as a user's program would."""

import re
from pathlib import Path

from fastgrid import cli

CONTEST_COMMANDS = {"xm", "deblur", "reach", "_stdin"}  # They go straight to their kernels.
ONLY_PRINTED = {"DECAYS", "NO_BLUR_FOUND", "shake_noise"}  # in help, or in a message
JOB_IMPORT = r"from fastgrid\._(?:geo|sites|imaging|obstacles|convolve)\S* import (.*)"


def test_no_command_reaches_into_a_job():
    for path in Path(cli.__file__).parent.glob("*.py"):
        if path.stem not in CONTEST_COMMANDS:
            assert set(re.findall(JOB_IMPORT, path.read_text("utf-8"))) <= ONLY_PRINTED, path.name

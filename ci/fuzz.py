"""Coverage-guided fuzzing of one parser. usage: fuzz.py PARSER FOLDER [libFuzzer options]"""

import sys
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["fastgrid", "damage"]):
    import damage

parser, folder, *options = sys.argv[1:]
corpus = Path(folder, f"{parser}-corpus")
corpus.mkdir(exist_ok=True)
for number, sample in enumerate(damage.SAMPLES[parser]):
    (corpus / str(number)).write_bytes(sample)

atheris.Setup([sys.argv[0], str(corpus), *options], partial(damage.check, parser, Path(folder)))
atheris.Fuzz()

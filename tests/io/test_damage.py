"""A quick, seeded version of ci/fuzz.sh."""

import random

import damage
import pytest


@pytest.mark.parametrize("parser", damage.SAMPLES)
def test_damaged_files(parser, tmp_path):
    chance = random.Random(parser)
    for _ in range(3000 if parser == "cases" else 400):
        text = bytearray(chance.choice(damage.SAMPLES[parser]))
        for _ in range(chance.randrange(4)):
            place = chance.randrange(len(text))
            text[place : place + chance.randrange(3)] = chance.choices(
                b'0119 ,;.\n\r\t#-+e"[:\0\xef\xbb\xbf', k=chance.randrange(3)
            )
        damage.check(parser, tmp_path, bytes(text))

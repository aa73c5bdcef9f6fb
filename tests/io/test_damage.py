"""A quick, seeded version of ci/fuzz.sh."""

import random

import damage
import pytest

ALPHABET = b'0119 ,;.\n\r\t#-+e"[:\0\xef\xbb\xbf'  # bytes that mean something to a parser


@pytest.mark.parametrize("parser", damage.SAMPLES)
def test_damaged_files(parser, tmp_path):
    chance = random.Random(parser)
    for _ in range(3000 if parser == "cases" else 400):
        text = bytearray(chance.choice(damage.SAMPLES[parser]))
        for _ in range(chance.randrange(4)):
            place = chance.randrange(len(text))
            inserted = chance.choices(ALPHABET, k=chance.randrange(3))
            text[place : place + chance.randrange(3)] = inserted
        damage.check(parser, tmp_path, bytes(text))

"""Text that tokenizers get wrong."""

import random
from pathlib import Path

PROSE = (Path(__file__).resolve().parents[2] / "LICENSE").read_text()
PARTS = [
    *PROSE.split()[:60],
    *" \t\n\r\v\f\x85\xa0\u2003\u2028\u3000\u200b\ufeff\x1f\x7f▁'’\".,!?/\\<>|_-",
    *["  ", "    ", "\r\n", "\n\n", " \n ", "'s", "'S", "'LL", "'ſ", "camelCase", "HTTPServer", "ǅ"],
    *["1", "23", "4567", "²", "½", "٣", "Ⅷ", "é", "e\u0301", "\u0301", "a\u0323\u0302", "q\u0307\u0323"],
    *["\u212b", "\u0958", "\u0344", "ﬁ", "한", "\u1112\u1161\u11ab", "\u11ab", "か\u3099", "\u0b47\u0b3e"],
    *["漢字", "。", "привет", "مرحبا", "नमस्ते", "ไทย", "😀", "👨\u200d👩\u200d👧", "𝔘"],
]


def awkward_text(count, extra=(), seed=0):
    generator = random.Random(seed)
    return "".join(generator.choices([*PARTS, *extra, *[" "] * 20], k=count))

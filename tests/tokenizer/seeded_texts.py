"""Seeded texts in many scripts, with the things that tokenizers tend to trip over."""

import random

WORDS = [
    "the quick brown fox jumps over a lazy dog I'LL don't we've She's 'ſ camelCase HTTPServer",
    "naïve façade Straße İstanbul ﬁn Ǆ ǅ café cafe\u0301 Vie\u0323\u0302t A\u030a \u212b \u2126",
    "привет мир Ελληνικά λόγος Հայերեն ქართული ꙮ",
    "שָׁלוֹם עולם مَرْحَبًا بالعالم ٣٤٥ नमस्ते दुनिया क़ १२३ বাংলা தமிழ் สวัสดี",
    "你好 世界 龘 こんにちは カタカナ ｶﾞ 한국어 \u1112\u1161\u11ab 가\u11a7 ＡＢＣ １２",
    "😀 👩\u200d👩\u200d👧 🇫🇷 ❤\ufe0f 𓃠 𝒳 ½ Ⅷ ² € ™ \ufeff \ufffd \x00 \x1b \x7f \xad",
    '0 7 42 1234567 3.14159 x=1234567!? 1e-9 0x1F ... !!! --> {"a":[1]} </div> ▁ Ġ <0x41> <| |>',
]
SPACES = [" "] * 8 + ["", "", "  ", "    ", "\n", "\n\n", "\r\n", "\t", " \n ", "\xa0", "\u3000"]
RARE_SPACES = "\x0b\x0c\x1c\x85\u1680\u180e\u2003\u200b\u2028\u2029\u202f"
BLOCKS = [(0, 0x80), (0x80, 0x800), (0x300, 0x370), (0x800, 0xD800), (0xE000, 0x20000)]


def seeded_text(seed, markers=()):
    """`markers` are spellings to sprinkle in, whole and cut short."""
    rng = random.Random(seed)
    words = rng.choice(WORDS).split(" ") + rng.choice(WORDS).split(" ")
    parts = []
    for _ in range(rng.randrange(24)):
        kind = rng.random()
        if kind < 0.12:
            block = rng.choice(BLOCKS)
            parts += [chr(rng.randrange(*block)) for _ in range(rng.randrange(1, 5))]
        elif kind < 0.15:
            parts.append(rng.choice(RARE_SPACES))
        elif kind < 0.18:
            parts.append(rng.choice(words) * rng.randrange(2, 12))
        elif kind < 0.3 and markers:
            parts.append(rng.choice(markers)[: rng.choice([None, None, None, -1])])
        else:
            parts.append(rng.choice(words))
        parts.append(rng.choice(SPACES))
    return rng.choice(["", "", " "]) + "".join(parts[: rng.choice([None, -1])])

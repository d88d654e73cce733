# Written by record.py with this release's binary.
.locks/models--acme--tiny/7c44e70236c8f6354feb6cfc7ded0d81213e250f.lock:
  text: ''
.locks/models--acme--tiny/943a2b0a3a96380844332ad0a07130cbe7a37f700eed208313a9029ba64780f3.lock:
  text: ''
.locks/models--acme--tiny/9f5851bd368019003e495f4363bee666256c5c47.lock:
  text: ''
.locks/models--acme--tiny/c7f9bd4a8a4ac8091813fb4354f986b91469583b.lock:
  text: ''
.locks/models--acme--tiny/ee27fce5e7529df3ebe1c19f09e0ed1c012255a9.lock:
  text: ''
models--acme--tiny/.no_exist/b6589fc6ab0dc82cf12099d1c2d40ab994e8410c/additional_chat_templates/tool_use.jinja:
  text: ''
models--acme--tiny/.no_exist/b6589fc6ab0dc82cf12099d1c2d40ab994e8410c/chat_template.json:
  text: ''
models--acme--tiny/.no_exist/b6589fc6ab0dc82cf12099d1c2d40ab994e8410c/generation_config.json:
  text: ''
models--acme--tiny/.no_exist/b6589fc6ab0dc82cf12099d1c2d40ab994e8410c/special_tokens_map.json:
  text: ''
models--acme--tiny/blobs/7c44e70236c8f6354feb6cfc7ded0d81213e250f:
  text: '{"version": "1.0", "truncation": null, "padding": null, "added_tokens": [{"id": 0, "content":
    "<|endoftext|>", "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
    "special": true}, {"id": 1, "content": "<|im_start|>", "single_word": false, "lstrip": false,
    "rstrip": false, "normalized": false, "special": true}, {"id": 2, "content": "<|im_end|>", "single_word":
    false, "lstrip": false, "rstrip": false, "normalized": false, "special": true}], "normalizer":
    null, "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true,
    "use_regex": true}, "post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken":
    {"id": "<|im_start|>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}], "pair": [{"Sequence":
    {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}], "special_tokens": {"<|im_start|>":
    {"id": "<|im_start|>", "ids": [1], "tokens": ["<|im_start|>"]}}}, "decoder": {"type": "ByteLevel",
    "add_prefix_space": true, "trim_offsets": true, "use_regex": true}, "model": {"type": "BPE", "dropout":
    null, "unk_token": null, "continuing_subword_prefix": null, "end_of_word_suffix": null, "fuse_unk":
    false, "byte_fallback": false, "ignore_merges": false, "vocab": {"<|endoftext|>": 0, "<|im_start|>":
    1, "<|im_end|>": 2, "!": 3, "\"": 4, "#": 5, "$": 6, "%": 7, "&": 8, "''": 9, "(": 10, ")": 11,
    "*": 12, "+": 13, ",": 14, "-": 15, ".": 16, "/": 17, "0": 18, "1": 19, "2": 20, "3": 21, "4":
    22, "5": 23, "6": 24, "7": 25, "8": 26, "9": 27, ":": 28, ";": 29, "<": 30, "=": 31, ">": 32,
    "?": 33, "@": 34, "A": 35, "B": 36, "C": 37, "D": 38, "E": 39, "F": 40, "G": 41, "H": 42, "I":
    43, "J": 44, "K": 45, "L": 46, "M": 47, "N": 48, "O": 49, "P": 50, "Q": 51, "R": 52, "S": 53,
    "T": 54, "U": 55, "V": 56, "W": 57, "X": 58, "Y": 59, "Z": 60, "[": 61, "\\": 62, "]": 63, "^":
    64, "_": 65, "`": 66, "a": 67, "b": 68, "c": 69, "d": 70, "e": 71, "f": 72, "g": 73, "h": 74,
    "i": 75, "j": 76, "k": 77, "l": 78, "m": 79, "n": 80, "o": 81, "p": 82, "q": 83, "r": 84, "s":
    85, "t": 86, "u": 87, "v": 88, "w": 89, "x": 90, "y": 91, "z": 92, "{": 93, "|": 94, "}": 95,
    "~": 96, "\u00a1": 97, "\u00a2": 98, "\u00a3": 99, "\u00a4": 100, "\u00a5": 101, "\u00a6": 102,
    "\u00a7": 103, "\u00a8": 104, "\u00a9": 105, "\u00aa": 106, "\u00ab": 107, "\u00ac": 108, "\u00ae":
    109, "\u00af": 110, "\u00b0": 111, "\u00b1": 112, "\u00b2": 113, "\u00b3": 114, "\u00b4": 115,
    "\u00b5": 116, "\u00b6": 117, "\u00b7": 118, "\u00b8": 119, "\u00b9": 120, "\u00ba": 121, "\u00bb":
    122, "\u00bc": 123, "\u00bd": 124, "\u00be": 125, "\u00bf": 126, "\u00c0": 127, "\u00c1": 128,
    "\u00c2": 129, "\u00c3": 130, "\u00c4": 131, "\u00c5": 132, "\u00c6": 133, "\u00c7": 134, "\u00c8":
    135, "\u00c9": 136, "\u00ca": 137, "\u00cb": 138, "\u00cc": 139, "\u00cd": 140, "\u00ce": 141,
    "\u00cf": 142, "\u00d0": 143, "\u00d1": 144, "\u00d2": 145, "\u00d3": 146, "\u00d4": 147, "\u00d5":
    148, "\u00d6": 149, "\u00d7": 150, "\u00d8": 151, "\u00d9": 152, "\u00da": 153, "\u00db": 154,
    "\u00dc": 155, "\u00dd": 156, "\u00de": 157, "\u00df": 158, "\u00e0": 159, "\u00e1": 160, "\u00e2":
    161, "\u00e3": 162, "\u00e4": 163, "\u00e5": 164, "\u00e6": 165, "\u00e7": 166, "\u00e8": 167,
    "\u00e9": 168, "\u00ea": 169, "\u00eb": 170, "\u00ec": 171, "\u00ed": 172, "\u00ee": 173, "\u00ef":
    174, "\u00f0": 175, "\u00f1": 176, "\u00f2": 177, "\u00f3": 178, "\u00f4": 179, "\u00f5": 180,
    "\u00f6": 181, "\u00f7": 182, "\u00f8": 183, "\u00f9": 184, "\u00fa": 185, "\u00fb": 186, "\u00fc":
    187, "\u00fd": 188, "\u00fe": 189, "\u00ff": 190, "\u0100": 191, "\u0101": 192, "\u0102": 193,
    "\u0103": 194, "\u0104": 195, "\u0105": 196, "\u0106": 197, "\u0107": 198, "\u0108": 199, "\u0109":
    200, "\u010a": 201, "\u010b": 202, "\u010c": 203, "\u010d": 204, "\u010e": 205, "\u010f": 206,
    "\u0110": 207, "\u0111": 208, "\u0112": 209, "\u0113": 210, "\u0114": 211, "\u0115": 212, "\u0116":
    213, "\u0117": 214, "\u0118": 215, "\u0119": 216, "\u011a": 217, "\u011b": 218, "\u011c": 219,
    "\u011d": 220, "\u011e": 221, "\u011f": 222, "\u0120": 223, "\u0121": 224, "\u0122": 225, "\u0123":
    226, "\u0124": 227, "\u0125": 228, "\u0126": 229, "\u0127": 230, "\u0128": 231, "\u0129": 232,
    "\u012a": 233, "\u012b": 234, "\u012c": 235, "\u012d": 236, "\u012e": 237, "\u012f": 238, "\u0130":
    239, "\u0131": 240, "\u0132": 241, "\u0133": 242, "\u0134": 243, "\u0135": 244, "\u0136": 245,
    "\u0137": 246, "\u0138": 247, "\u0139": 248, "\u013a": 249, "\u013b": 250, "\u013c": 251, "\u013d":
    252, "\u013e": 253, "\u013f": 254, "\u0140": 255, "\u0141": 256, "\u0142": 257, "\u0143": 258},
    "merges": []}}'
models--acme--tiny/blobs/943a2b0a3a96380844332ad0a07130cbe7a37f700eed208313a9029ba64780f3:
  bytes: !!binary |
    EAQAAAAAAAB7Im1vZGVsLmVtYmVkX3Rva2Vucy53ZWlnaHQiOnsiZHR5cGUiOiJGMTYiLCJzaGFw
    ZSI6WzI1OSw4XSwiZGF0YV9vZmZzZXRzIjpbMCw0MTQ0XX0sIm1vZGVsLmxheWVycy4wLmlucHV0
    X2xheWVybm9ybS53ZWlnaHQiOnsiZHR5cGUiOiJGMTYiLCJzaGFwZSI6WzhdLCJkYXRhX29mZnNl
    dHMiOls0MTQ0LDQxNjBdfSwibW9kZWwubGF5ZXJzLjAubWxwLmRvd25fcHJvai53ZWlnaHQiOnsi
    ZHR5cGUiOiJGMTYiLCJzaGFwZSI6WzgsOF0sImRhdGFfb2Zmc2V0cyI6WzQxNjAsNDI4OF19LCJt
    b2RlbC5sYXllcnMuMC5tbHAuZ2F0ZV9wcm9qLndlaWdodCI6eyJkdHlwZSI6IkYxNiIsInNoYXBl
    IjpbOCw4XSwiZGF0YV9vZmZzZXRzIjpbNDI4OCw0NDE2XX0sIm1vZGVsLmxheWVycy4wLm1scC51
    cF9wcm9qLndlaWdodCI6eyJkdHlwZSI6IkYxNiIsInNoYXBlIjpbOCw4XSwiZGF0YV9vZmZzZXRz
    IjpbNDQxNiw0NTQ0XX0sIm1vZGVsLmxheWVycy4wLnBvc3RfYXR0ZW50aW9uX2xheWVybm9ybS53
    ZWlnaHQiOnsiZHR5cGUiOiJGMTYiLCJzaGFwZSI6WzhdLCJkYXRhX29mZnNldHMiOls0NTQ0LDQ1
    NjBdfSwibW9kZWwubGF5ZXJzLjAuc2VsZl9hdHRuLmtfcHJvai53ZWlnaHQiOnsiZHR5cGUiOiJG
    MTYiLCJzaGFwZSI6WzY0LDhdLCJkYXRhX29mZnNldHMiOls0NTYwLDU1ODRdfSwibW9kZWwubGF5
    ZXJzLjAuc2VsZl9hdHRuLm9fcHJvai53ZWlnaHQiOnsiZHR5cGUiOiJGMTYiLCJzaGFwZSI6Wzgs
    NjRdLCJkYXRhX29mZnNldHMiOls1NTg0LDY2MDhdfSwibW9kZWwubGF5ZXJzLjAuc2VsZl9hdHRu
    LnFfcHJvai53ZWlnaHQiOnsiZHR5cGUiOiJGMTYiLCJzaGFwZSI6WzY0LDhdLCJkYXRhX29mZnNl
    dHMiOls2NjA4LDc2MzJdfSwibW9kZWwubGF5ZXJzLjAuc2VsZl9hdHRuLnZfcHJvai53ZWlnaHQi
    OnsiZHR5cGUiOiJGMTYiLCJzaGFwZSI6WzY0LDhdLCJkYXRhX29mZnNldHMiOls3NjMyLDg2NTZd
    fSwibW9kZWwubm9ybS53ZWlnaHQiOnsiZHR5cGUiOiJGMTYiLCJzaGFwZSI6WzhdLCJkYXRhX29m
    ZnNldHMiOls4NjU2LDg2NzJdfX0gIAYsOqwgNbcqSbTJMTc5lDehtRC5/LRKJaa8AK/8uNy1W7QQ
    sZYyLDgdrHc5UrWgMTo3BCrztWC3U7MMLwq4sq4YrVQ03i6wMTu1JqxGNvk5CbkOOmI5QDY7MAax
    1TnXOzU7Qzm4MdW4kJhANSe5UjLhMpE1vbhLtfyyrrj1Ou+zQzEjsFU6SDkRNWi8qSZ4NQQ48bRK
    O0i5S7V7N0cmATwILhG1C7JduBy5CzWmNC45CbbCOpmwTDrtsuK1/i8gOCctr7RduZu5BTTrN0Kt
    TLj8Nh+5tLX4NIC8LzKntP4q2Kh4Lo41EbavOc81wDapOE02wTbXKLW5UqwotrG5IzCMtB+4LLhL
    ML0xSjkgnys4nDmaOLu86jhvMcgy8TEgMhwxvrGbu/iqbrZSOJ+wWCnMtha06J3xudAwyqq+uMy8
    GzTDsD20j69EO2CmiynzuZc6VzdFOBomVTfvMeg036zluR44vbuur4uuLLjoNGmu/bIpNKCzjjmg
    MZezx7s7uVk4eqaIsJM6IbmvtJCzsTRPtei0bLrWNXM2n7M6LSy5jbODOVgsnzxMtqQ0Qq6HNGKb
    fbTxtiI+86gJvDC1bTUAtHE5AjjgrI6zBbiateS50ThdOga5urgTu7a3Nr6SuDA5iLHWNtOzCztg
    Lh2yGz0xseO4di75pEQ4YLdwNtI2V7U5LaW2sTyitUCzQ7iKsQSaJDbitPKtqrmftoM9KjhAtlm5
    zreOoXIk9LUlubE5OjP+sRCvPLTfvWcrSLgDuB+13DWvuL25HjUJNqy3gDSrsNIwC7mqNtA4GTV3
    NIu/LDCEorWsC7UWJ5gyOLBqs+s4bLgfOKgtb7aksFy3ZzWRMXS0abjUMKk3SauyMgSyUyipsLQw
    CronNVyvvTFysSAxSrjCONC6KLiLL9o5czDvr7O5H64XocM6+jQeug48UrIJt+Y5XqbhsQAvwjby
    N4C5/juTNxGyjbbBt+UrL7Uetn021TFQsuA1eDlhuNS0ijfANUEvpjhauOu577bYK162zLPNt/e0
    BbjhMVw2sLOirqa0QDSzKWA6YrjNMRszxLGrNMG5PTxeuVw3fLibOCiyEi3UJmc4JbHvvRW24S0M
    syk2EDi7rPW5iTlVOMmwNzyVsYy4/axQOIC3zjsst6M3WzTurFI4ALpuOROoV7T+NT04KTb/O1M4
    IjlStNEqgTSLoNMw0TLBNoGqmbGgtiK3sThpqUw2MbnBuzK4ljhGOFAxa7YwrMSwhbEDvd22Fa4R
    OiUtmzlNsguwzb9qM2A0DjvKswcqpbW0uLS1hbFsOYgUU7aKLPYuabWTOI671a5SNVu5yDEsOUIz
    w7rTte44xjAMnQ8zxTWrtaWwkyxatEWsMTm+t7U7hDvbuoOsfDEWtu61ma/qNRe0TzukMJGqzDkD
    NekxTLFCO382gq5Puvgxk7jdunewgTAhOYUwczbnuMWh8yvmNm4rbzYJtLoxozIAuZ4tILGeu6s3
    yrHStgmybCwIOk+tjzN/OUU0Rjigsys2bKdMOAS4PbYTOUauvrH3KIS1VDn/uNKsjTGvqmu28rbO
    Mh+4LDUZunG0piQCuTc1v6AluBO6Q7qIJqG4drlmr448cTAaNs8uRDZfueOyLjCWoCWuVLUisDK2
    2LzHuJwzOjpBOzEqJjdEN4q1y7roIwy7HrHdNK65IiT2OMkxLjRBN+862CzrOBuoX7QKMdm0lrTd
    tJe8wSoOud2qzTkrtFa0dTlfNNA3r7H8NX21aLXFNMm0IzbJPL+6BbZ7OKSspTgKuE0x0ax+LEwx
    4bhMuJk5sTDOKqSltDGguP63ODnXLM022LSCOYYxszNkNGC2drtNuIY6NDmNsdSwJThkrTK5EDmj
    Mwi9A7GZLLMz3iwWtWmruDBKsPOxAjmTt5exELxUNKA2YzRXNw0zezGVM0ewwTiUsdm5zDZnO663
    gap8tRey5iX4uHGw3bmMtL+4PLjhuuE4EzSru8a0XbWHtcq5CTZVsn4zNzSAOUK79DoTOZY0xDyP
    LpI26LWKOF8tOLM8POCwiRxQrgy2QDToNawxubwIOJux3rjUNIE0LLjyPNe477qeuK85oa30sfWn
    xrSGtSG1qjUVODi4qC9ONlS4BbQnuCq5hSrktQ01iKOaMq2wFLXOqR6ZprXTMvk1Dy3bOg+1KjSK
    soIvpLZ2OKItxTgQueWzJLdBtIq1t6tqoD+lcrT/LQE3OLdID76ofjMWqAOg7reOIWC3IDSbqhol
    IbduNoo15DZ0PLmm0Djtq04y2DE8MEQ13bA9JUg0/jq9tjm7v7PBKZkt5ym7OM83TqaDs4mxs7E4
    r0q6YLPMsguuErBgNUG0BLNWNIiv7S5bNcAyATBJrnU1ni0KtNOs37ixt4i7cLVYOXS0TTYRl5u1
    WjmoNAK7KjhNuLGtWDXMsHo4FzZPuo+zgzCatOyuZjYSMV23li3mtNy4hbiXMDKjkBmWuOOtJrhp
    t0mtiblbNfk8VzMsuFewOboLsg80tzQhuMkwoDgFO5u16rb3Jtu9QLRWsFmzVrrcrza2DzZZt4Sw
    dK+KNBi9c7EUNsmxHLo6MWMxVLCkuO21BbEBt667J7bnpw601qhbKSw3aDzbNZ65UL0MqpIoprha
    MCO2cTI1sVwy+boEs8Gss7mIO1S0jzlRtVyvvDjcMCUuQTB3uTyyp7dRLlq0pKXyqKikc6Q4tTe4
    UbVJOP0xsjSFObi4FDRNuFmxvzN1OkK2EaqgOPa5yzHvsA63sSzCNEy3FDKMLfi4NzpcOOG2sbQr
    Nu2zXLsyOH8coTu4MR0uwD2ArZ23Vi+LOKm4RLcyM2W+X7hdNrK0grq0O6S5MLT3sVIp6bEvqVwn
    jKn4KcK8DzOeuVW8hzkkucEtLrZttb0zMbj2MRcyqDhhsTA44jpZOrA0MDOzPXc8IrZkN9E0oCjo
    LM4zgDcAL3AxkjkVMVw07DeIOug4CTKmLuW4rDAmuBm4NDVwqo4zBLXOOJoswDhjNUotqLMIJKA2
    lTXIuBo42K6GNpS1GjVftiQsxbCSsIi06qz2ugM3sjcWs4W5LLWVNwE1zrAuNyq457SYMyOqt7QG
    vV81LjH5us00W592MJA367W1NXk1GDaLOkU1frQyO264Z7O3t5SqVDgxOWsz4LRutNO0nzdBt+s2
    LKSBLQw6m7OmOqO5mbZQuvm1qjTnNekwRjCxuE+53TBkOdOxE7kiunK1UTqmrie44LS9s0AwSLUf
    twSugDO9NWc0UrPIumO2jDBWuQswuLSotHo4AC97OYS3hjhGN/29pqkrOjk2ELNzrza5mi4suxC4
    ejhEodGxx6p8PSQ4NbarOq+p6zWxtIG3ajYntkC2LzemuK25XDTXuwS22rFiuXi4VDWuMJG3PDQU
    OiG51yfoO+Q0gjZormK2kzg7NZimcrP+uv0sibU4rF41jzbBNYM8qTj4tYy2qDxOtaal+zrcOv6m
    vi+KukS32LHMmSyx4CxjPG4z8DB7E4Ct7zjutwWsYriUKZ8rXTfKOE41fTpbOgwx+TG/uyAxN5nB
    uueyqTf1uCw5mTNPr46spDa6uRU8grYftuI4UjZNOS84BjIbuZGzWi5moBu8LTjtOts5Erj6MkG8
    wzrCu5EypjgqOYExtLl6qkuw5THnN0w1PjxKNTmyhToIsYMwyS2WvG4wojC2roWsI7lHKQM6rK0t
    tN20CTxsucI2ISuvOz85p6kqurg51TlruPY1aLY2tnC6dzdXMOkzzzlZNa00/zVCuGmk07gzt+Cp
    PzgePFe4jC2KqDg0qTTMMb23UTIjNxu06juErxK1vjAfsHi5sqJiOgE8ibQ+Nz4sizASOdE28Cxu
    t3+4GaguMQY0QTbWN868OjcxuHU4YzELNVS0hjB4u2I4S7EuvT84tToCt9o4/7WIvLqxODFGLKEq
    vjDuLuqu0LRBsKCx2bBpuFe0QynzMBmo4a1HNIQ2cTUAu0mzpTUgNHA1CDHUtuQ4cLnjNzGg5LlX
    stE4tbTYuJ+wi7YBuQAzYzZqtDA0MbJiquYr+TkPNP63IDQUr3azuLa5orKnb7KRudS6GCy0LV48
    uK0WOMg40afqKOGyGjsJuhOliTnkqpG0dC83NIo0gjAANpE3bbgQsvU20TOCL2E1njfdtui4nbhv
    Ozi4gq/vrSA49LoHpdw4djiNMi2wCDuwutk3ETS6NEEwkS5yN524/LgzLa0mPS1dOqK0AzYnMrw8
    nLletE+zSDmPtqI6ZDrtNv8yOrrULbm5zbGALvGwmzcirDK6PbgYuRCx/jgMNG8xJLm9PDyj1Tzw
    tou0Mz1NuLMyabGCtlI8BLguN2s4DLiXux+7ZrYgL14xDa69qss3JTYPMvC0ODbMLfy1nbTqOGI7
    PbQovLM0OrfcNQSydjwvKzk33LijvVUsMTDDNW60K7lnum00rzUCtzm007WVu18uxTYmr7G5Wa51
    OUM8TjBQtvG7L7qwqTkvGzA1sCy6Trq3LJm2ODnWucA6VbUkLyQvgbEHvLizFzoguV67Aa+Zsiy5
    Bbays5uyNS2nNTEyeDG4OmI4073QsU66g7UrNnCu27JFOQS6AapkNC4ip7jHoXY2tzEVMeswUyz3
    uPKw5TI7vg82ZjFWuPm1hq6dMvyxqzicMku2irNIL9Q1cTU/qsksbaKTNuS30zRpuzczGTAhikS8
    RDowN4QiVzOEtxk0Pjq2uGM9/rKfNpy2PzIZuUa1Ua8/tbqvzzccuci4BiaDtAS4OiyEtGExF6Vw
    rl6oGDhCORutH7gMuni8tLjStrmmhru4OUE4+zgatM8vlLczOtq4HLSyOfs836mhsgS92DruMIm7
    +TbpNKyxdrTXNXwvyjPoOMY4FjavNB25driMNi01JTS5Nm+0hTTpt/wnbzdqtdA7iTh9OcKujrmX
    tWo0d7DFNdEsuLR5N2g527UYNAMtfjCqqgO5ozktuPe2QDXCLV62Q7UUrfqyLDWouNAxHzpyLhu3
    ybWXJf608Dhdu446DbxApVW4kDYxtoi4cbGTsr27RjPJvLU4SLGgN860WLY3Nay0MbqTqYK5nJ6E
    ObQ3lhNOrRKxGrWuMQ2tG7JSMAm80zsLNZO5XSuEuFC0KbdeOK+7rLGZujyhFbGgucI5QTqDtC00
    w6zKLyE6TLArO5yw/amPO2cwELwyLyG5p7qLtzgxdLibuRSyeTKStTq5WLw2tsE2AjhSNpytJCwS
    OfO20zF8u3U1N7OfuC82crjwtiY6L7g/tXe1RzZYuwA5yq8SsSy3qKziOdAudrePsUc0dikesNY0
    xzFQuKm7ATRuO5G2g6xrOfU6LSgAOQE2crQKvEe36DG1MgW03bZnurm60atNuryfYrbSskA8LSZ/
    sYyt5blbOcg2QrRWL1+1VzJfuUgwATokM7m0mTfNO9k1OSprtvgysDsJvNE3uywOOhisVLz3O6O4
    ZzYVrBGlZyxetPgt7DBqNgAsGTFQOTe3fSinMyQ4EqhcKoWx9jgksXs1harlI+S4QieXo++57LVD
    sx263rjfs42wZbVENYo1TTcZPKg117qMN9E4Jzw0sDsyfLGzOW43MrZpLf63HiupuUguxTgOOfW4
    iiZXuV44hDKKuE+3eTTLumcoyjFItT+wySmfNP+4f7RoNjm92DdaOZY7uLxZsy61zjlXNRk44TUZ
    urkyW7wSM3Auxq2iL7g1Qba9MdM5VTJiL26fMbm3OZmyJyV5qjkfVS5NtNi1rjmvuFI4EjwRuJA5
    TKvdOX60Lzl/tTu5FDuqthW5eyQFscQ47Lb5slU2wbUjOE048js0PMi1urVOt0igBqzvrpi4NDnu
    uU20ZzYFNaCunTdIse47Mjj9td02Aq8qMuU4mrafOUSwYDgWM2m0b7nmuMIwWbjqs+KvIbUns9s0
    ejh4Myk1RjQFs+8tw7owKdiy8zhvu0i4jzzhNYg5T7bRubgzIS1bNDA61jYxuhW0arxgNHKzFbnA
    MWy4CDi9NXg8BrajNzez0bhvOz+4mjqwscw11bIvtjS3rbLgL5s5WbZLI0+wZakYuIa5gLMhpM88
    /jl7si65FDUEOCu62RgNuk8647MYOwsxtzgpNHo2ITcusdA5aLnlKzW03bujOv67hDUsO4CuYquY
    u/6vzjkttMy3orwlOZcy1bAsOD+0WLE/PCy3pTAnLzwqbRo6uWaswq9atau2Arh6towyqySfOtQ0
    w7RQtImtmrGRF8Q73aw5LMS4AbpXrK2ydC5uORW0erXUN/myXSfDqoQ7vLqRtjU1pDgeuLc4ibPP
    tQq1qTHBMwC3ly4dssW4xDq9t5AqqbjnstEpKi0YuKyrmTHwOWM2SzgQNVa1QbFBN4C1fLiapUa7
    QraPuJqyQDmjPL80r7fZNboy0rQMN72zo7RYJ3w15bGvMVG7rTCosy+0Db3Mufu62DRgt2AwRTVf
    tBy42DgxMO64sDNQtXAznDaJtt4zBr5hNNe7DT2rMem0iDhHtqErj7DTEHq0AzPrtTQrBzXEtK82
    xjO6sB20P6Y/sxy0P6zLrtUqrjlLN8w2IzTVtD64SK+/OMw41bkZu7M6szkDtfGoZiZqOM+zvDRh
    MM8wNzixLCC5ODfLsy83PDDTtxUwFbVTMHiyCjiyteKxmbVatlGw2y58NIgmSLM9uok3ELRpMkO4
    DzqINRy3kjFfOaetzrpPM2Q7ZLoZOHSv1qkjLk8e5zapuIKpfLcWtPI9xbYvM+cwrruXuES75KxC
    uS63JLpjNcY08jmhreg1hTgvPAC5fLbZt4y5tzXTNZe5WLgFMd6zVC9prT04gjhSu205trOJuNM0
    1rcHuYWxcjlGuyq4xLrSuMGsR7n3MMYqxzWuO+i3srPWtDyzdDLMNAy0VDlZsGurH7dYNfc1vhVO
    vM6vvzStsjGqGjRHu1w2k7sdKpo0BLR5M+czQbTKsm425zDONJMyjrQ6uBa4WLkFvLi0NbceKE6v
    +DGBONm3AbAXsv22xrijJzgwcLCANP0wDDiKJecsfDjosmUz9jc5N6g2ADWEsOA3BrS5ssuuVjRw
    Okk5GTmJNfss8baqtHos1DqhNPcxpzRcuUi1IjQYOL+0eTSIuwk0tjlnruy0Wj1bJok5MrXBuB66
    +Dehuvu76LQ3smiw9rh1tlAnu7tGKtk0fjlLM6E40jD6ORYsLTzMNHW06S34utg4YLDuOGs8WB3m
    JNWs+DFvPCM5ui8+OB687iupvX84VrxiNDm3Hj0PuUOxxToZM6MuW68NKv+1TK2Ypdk1MynGNvO5
    pTlTM486QjR/qoQsnbg8r/YtTyyMutozA7jfrs82p7UBrAuzUzScuDS6JrxaPGw1eTr8sX04H7MN
    ucc2trApMLQyuzTPrp68wbiGNMo7gaSFOcG89jmLuA64zLC/MMq4+DfFuVosErfULgm81rf/uEc3
    e7zsOhu0Ey4YvWC2szYAOu23iDhhOsspIznhnHMvEbqYMXG3MbhEus40kjzEtVCwxbEPM943s6Rn
    sjG7EDUSKTu7srjktyOzLrc5Npy3C7QwuIc15rJyGWw0Qp2KrAQ2/zFqKyiyOC3Btfw5ijA1MyG1
    JK+GNcy7VLAitYm4cTUltii4ATiEuyI4RDgXvEyvlzASOD+0Tq31NTe3qDRsODK4yjD+KDS42ywf
    sFq2x7HRt18yjjINNm0qwC55tDY1ALWENFOzMrY8Moo62TYxs4+5A7p8MD4tuLsWrU84jaIkpKS4
    hDWntZC0ljgOuHuuLJ0qMic6sqAtNOipsrpzONw1zjg1uIssmztpPNMovTCut5euILYvOHSy2alb
    NjmsKThjrf41DLhjoOe557botbs7PLjBO0g1ZDPVtYM2jDvVN10y4SiHNRgtoq72Nk6xGTc1PK43
    uLP8rT44l7Z5Oz6ubyzBMoQ+mamUtHayQjXJOhK4pLEEry2yAToWN6o5rbNjuIum+7XiLj04YLzo
    NUk857glMba4/LZPK0w7cDpJKxs4iL2jsQSwlzRFthW3YreONP8x3bF+N4OsBbWOtTC8Qi2ONfgz
    Uz2hsSm5JztEOka2jKfWs1Q0ZLEpNt437zuZsjI2LDjAL346FjOXLEE8KLbHOOC1yjSJNqc30DlS
    tfy4zS42MQqp/TwfLB25tbWWM86pwTgkN2E36TaQNnmrQzqFOJG1KzMsOM45qzPuNsq7AbCiHBG4
    2ZErsKS4hDRItTuywjcqtZo5izOots+5NSnbtbm4FrkmtJ2zLC0BuTy0+7QJtjU5WDBLPFU27zEG
    ObA4e7pvtjmvkTCAMCy6CjIpMzK3rLiQNBWzzTYNOAUyvbkgt1K7E7Qet0E6KTX0r+K4OTsEtwi8
    BLbDuYk2G7gZNAY6XLeMq6M7SrAbsPywALZati849jg3twM8lzrxsJ+6Frh8rr2v4DoduVarLK6T
    NnyvfLDXoGezZzRpNPe20TZDMXur0zckOSG2xLHaKqY6ZTKOLwI8m6/UN2m1NipSN7u1RLU2rAA6
    m7rAtO43ZLyRO0EtAjyVt582NrWPMOu1FbXeuqu9Kqe6PK+wybPVM1y1HrQMuW63UDjQtnku6rH0
    tvgwnTbkuJUxSjbmsBupEhmELoO4ILSeMhK2iqmnqD22Qiw7OVi27bQirdS40bTvuXe7XDGzNvM6
    J62lN7ew4LUpNQWwRDWuMM+3Z7gluEa1Qzc0q7E5XTSwrdq23LtXODg5eK//OiGoH6KQOF4eRbO9
    seC6AKkeoeA4JzX3tXM2sTBEOjs3oqotOPixrLe/L3Q0Lzhyo24nzTWkqHE68rkRuWqwbzjhqWu5
    NjZ/uCI5PTcFOgQ5Yji6NfSwPzhrtKS6f7goOCSx7bkxr8U6cDqSs+4w5zTruUO0fbJ3MhW0l7kw
    MSO16bjnuCOvzjmWrUs4fry2tgi5ZbApNl+0+riVNxm2XDBStSM0I7JcNvg0cTwiqc23pbjHtAEy
    trUTOmku0bdosxu1tC0auCE5s7GYr2M3/bWekSs7lDKzMJ+z9Lf/OiCtmDt5tQU5kq6rMt44ETNs
    NkC6X7MXPFWvGTE4rfm0+rmRuLs6D6nBuDy3/TaUtwG1d7gJuZk6gqwlsdC0szXeJ60wYSy4sbKz
    8bres1Q89bh6GF8xxzhRPVmyBLc+ONEuAzzNNVq1S67FMgE0ibiyu2q68DTnrFe7aLTAuzaw7LZ3
    tGap2C2gJys5zTzRNhGuBDbRtZu2+LauMPQ4czxMOZU1grXoKFk006t0O4+2t7UVMgM8QLvFtic5
    brUePJK2SjilqVozJbhtujQ2PLRZt2y4LrhqOWK3V7TeO+uyy5niMbywgbUeOR4xCbWLuaG4GbhQ
    vLI4iSpLNK25w7Ovr9Yomq77uF44rzXLKCE41TiTOTgtCbGtsyE3nbVPt280LzQYNcu20DBTN62z
    SrDEsBQ6NTdduRW6MzXSrkM0QDAKOIG6YrQEMIEvlrc4tLC0uCWbNWiw5qwwvD+4aTvcunU5xLDa
    u9U5IzkHtPA2srGFJlItZK8yNCwyL7S8MCq0SCzzszoqZzo7tdq5YDquMDS1/a9Pt4E3tTUHNQwv
    Gry/uI0wT70TqRq4ETVLrjw4ZzFIK8m3BjXCPNe6GLioOhg0vLBBNlIxObVZtdg2fjFQODs16bQZ
    OmO3QbNDtpu5+zQ2uHm1izfsNvm0O7msqmS6C7g0sg+tcbSnrIc5BDWEOSs3bC/buFi5RaGKsnq3
    jjLlOFyofilgtIG15TsHuSmtJ7MIqy848zd8rH44IraxMR47n7SQLv85vbYeKAmxeLh4MsG2nzpK
    IbquOyWUKmCuUyeZtP6zNzRGvGW2YRx6MUCyXCyXsXG7hjdKMKm35jlsNQG1bThQNKI20LR0tJS2
    VLSgvFY4ubiPNDG5eivFuBehZrq8tEc12C55Ld62Zbwltxa06zmONBAxqLTWtSA19LFksaw727eB
    sP2vNrWluRc5prlDtxow+rj8rBuwk697rKK5ZbQjOag4pbRXOIW3dbkJvHS4XDM1saY6tzarsSWv
    6a7+NyaybZ/itTI5lrEttRW6uze8tIGokbL4re67R7ZWuFs8YzkCM/k8HDlhuSS5STBxqMQumbZi
    O56xezjWOa+0nDRfOtU5BDYJMwwpEzmqNPQrkLNpuY6tdTu9syG1tK/Qrnm0JTU2Mbs40DT4LTW8
    Ty46tVA4sygatlm0zrhhtJotIzXNrg861bokNSc6JzaWsCQ0LzBosEc4XzlxuW87nyZ3rWk3I7Z+
    Mz2xeaQzMmohQLHSOJc0/TMUNy68RjedPCO4CT0pu5S1ZTXItB+35iz/Mv82W7APvJU0Lzlhs0s2
    dLnHtb+4JiqwuKA6GTSUJbo1HDk4MrG2lin7sk80MrKJKDM4ZLa6rHiv4LQePa04RbUjtXYxETmP
    qtI2/bp4Mk05Mi0VtXI43reEsOk0Q7dNPRGuBrxrOMwxtKTjMyU1eaqPNV4ysDedswmyFzWsNQ6g
    piqxN8G2x7hpNkcylrV+sAm2JLROOeMmb7g4ND00p6dQqAw0KzYvqoO0Ra/YNzE2u7KvPQY9Nbgf
    OPi3pyU3OjE2xrglNOi8WLqEJJu2TzpGLBw5hittLYgt3jt4Onm4KLC+Oga6WzsTNRW4crytJ/k6
    gS9vNMoz3a9bMga1lrRkt/yx/rH5LYexobpsuEqwPDSisEEyKLrCOGGzcrb2JDYzO69INRC7Z6rj
    NqwzirA1MQc7hLgxMAosljWRuGg6+TajPCkp0bQwu42zE7kGvO62MLBXrSs9PTpGLsQ1CLKfsvoz
    IKtoOgU2JLj2uRgt0TgvuG+3zjyzI02x+jyzsIS4XCn/uFe6uTd1tNszbriwr+u4jLcBOwE2djVE
    oY6xoKLhsiE0+alZLls9hpRZuGA6H7gkuEA7JzMJuHsqrDk8t+8u5DwHrKu6DbJ0sCa0AzvQLmol
    fzQiLbS7dDVuNFIy7DV8OJM5Y7oMthG4SLPmMSS7WjUOuvO34bjksyMxHbw/Orm3VDwouuk2jjR1
    r7q5frMpOd424jb4Ocoz66f8NpQ1gzmlM+Q0DThjCFa4eqRdKoM4OjUBtGYvxbDns4Q2LrhBOH2x
    6jJmsky1CrXDNsq6iismtQ60Szuctea1MLp7u7qvfLWHNXsuSLfgOWY43SBFNto6TDJgtIArjy1x
    MJU4FTGcume2RLisMUywpTHps9S1EjhzMqmvp7olub241aert0g48DVHrdC2BbSoMGMhy66xOJix
    a6xvNFUwUzjhszu2QzUULFY2xjWoNc23MqpRtHmz5SsQOi08lbY4pXC2PbZTsH26wTGDuJmtY7Zw
    NWc21jS1p3C6PbgUM+G0IrEdNDo897XoMpG0gbiEsQyw+rIRNKKwILw4NLEzvrlptbezbDUDsJs3
    ELbRNsES8LGqNl42mjQbrDA4xjj6sOEqEbp0tco3pbdYMeGkkzp2LIK7w7LCMtw0bjMVOQswk7se
    tcQuebWRMYowczqltc+4BbmdswE0Aq2EtW+4h6/2NHY4/zivNd0w/bT6MO856ir2NQQVlDNotyC5
    3rfKu+E2xDyurlq2sTHhOR+42raVuek4WDcXMWQp
models--acme--tiny/blobs/9f5851bd368019003e495f4363bee666256c5c47:
  text: '{{- tools | tojson if tools }}{{ reasoning_effort }}

    {%- for message in messages %}<|im_start|>{{ message.role }}

    {{ message.reasoning_content }}{{ message.content }}{{ message.tool_call_id }}

    {%- for call in message.tool_calls %}<tool_call>{{ call.function | tojson }}</tool_call>{% endfor
    %}

    {{- ''<|im_end|>'' }}

    {%- endfor %}

    {%- if add_generation_prompt %}<|im_start|>assistant

    {{ ''<think>'' if enable_thinking }}{% endif %}'
models--acme--tiny/blobs/c7f9bd4a8a4ac8091813fb4354f986b91469583b:
  text: '{"architectures": ["LlamaForCausalLM"], "model_type": "llama", "dtype": "float16", "hidden_size":
    8, "intermediate_size": 8, "num_attention_heads": 1, "num_key_value_heads": 1, "head_dim": 64,
    "num_hidden_layers": 1, "vocab_size": 259, "max_position_embeddings": 65536, "eos_token_id": 2,
    "initializer_range": 0.1, "tie_word_embeddings": true}'
models--acme--tiny/blobs/ee27fce5e7529df3ebe1c19f09e0ed1c012255a9:
  text: '{"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<|im_start|>", "eos_token":
    "<|im_end|>", "pad_token": "<|endoftext|>", "chat_template": "{% for message in messages %}<|im_start|>{{
    message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{%
    endif %}"}'
models--acme--tiny/refs/main:
  text: b6589fc6ab0dc82cf12099d1c2d40ab994e8410c
models--acme--tiny/snapshots/b6589fc6ab0dc82cf12099d1c2d40ab994e8410c/chat_template.jinja:
  link: ../../blobs/9f5851bd368019003e495f4363bee666256c5c47
models--acme--tiny/snapshots/b6589fc6ab0dc82cf12099d1c2d40ab994e8410c/config.json:
  link: ../../blobs/c7f9bd4a8a4ac8091813fb4354f986b91469583b
models--acme--tiny/snapshots/b6589fc6ab0dc82cf12099d1c2d40ab994e8410c/model.safetensors:
  link: ../../blobs/943a2b0a3a96380844332ad0a07130cbe7a37f700eed208313a9029ba64780f3
models--acme--tiny/snapshots/b6589fc6ab0dc82cf12099d1c2d40ab994e8410c/tokenizer.json:
  link: ../../blobs/7c44e70236c8f6354feb6cfc7ded0d81213e250f
models--acme--tiny/snapshots/b6589fc6ab0dc82cf12099d1c2d40ab994e8410c/tokenizer_config.json:
  link: ../../blobs/ee27fce5e7529df3ebe1c19f09e0ed1c012255a9

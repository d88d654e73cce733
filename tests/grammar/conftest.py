import json

import pytest
from constrained import constrained
from tokenizers import AddedToken, Tokenizer, decoders, models


def small_vocabulary():
    """Every byte, some of them twice, and tokens that cross the edges of JSON's pieces."""
    crossing = (
        '{" ": ", "} "] "}, ":" ":▁" ",▁" "," ":{" ":[ },{ }] ]} }} [] {} "" \\" \\\\ \\n \\u '
        '\\u00 e9 \\ud83d ▁" ▁{ ▁[ ,\n {\n \n▁▁ \n▁▁▁▁ ▁▁ 0, 1} 10 99 00 .5 0. -1 e- e+ true null, '
        'false} a" ab abc é" é 龘 😀 ▁the name ." .\n "\n x\\ <tool _call> >{ .< aaaaaaaa ▁a▁b▁c▁d'
    )
    tokens = (
        [f"<0x{byte:02X}>" for byte in range(256)] + list('abc019"{}[],:') + crossing.split(" ")
    )
    return {token: id for id, token in enumerate(tokens)}


@pytest.fixture(scope="session")
def small_tokenizer(tmp_path_factory):
    tokenizer = Tokenizer(models.BPE(small_vocabulary(), [], byte_fallback=True))
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()])
    tokenizer.add_special_tokens(["</s>", "[TOOL_CALLS]"])
    tokenizer.add_tokens([AddedToken("<tool_call>"), AddedToken("</think>")])
    folder = tmp_path_factory.mktemp("tokenizer")
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": "</s>"}))
    return tokenizer, folder


@pytest.fixture
def grammar(small_tokenizer):
    with constrained(small_tokenizer[1]) as grammar:
        yield grammar


@pytest.fixture
def real_grammar(real_model):
    with constrained(real_model) as grammar:
        yield grammar

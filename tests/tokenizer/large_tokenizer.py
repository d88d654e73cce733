"""python large_tokenizer.py FOLDER: writes what the tokenizer and grammar benchmarks read.

That is a tokenizer of Llama 3's construction and size, trained on the sources of Python and of
transformers and on seeded texts, and `text.txt`, about 100,000 tokens of Python's own manual.
"""

import sys
import sysconfig
from pathlib import Path
from pydoc_data.topics import topics

from constructions import llama3
from seeded_texts import seeded_text
from tokenizers import pre_tokenizers, trainers


def corpus():
    paths = sysconfig.get_paths()
    for pattern in ["*.py", "*/*.py"]:
        for root in [Path(paths["stdlib"]), Path(paths["purelib"]) / "transformers"]:
            yield from (file.read_text(errors="replace") for file in sorted(root.glob(pattern)))
    yield from (seeded_text(seed) for seed in range(20_000))


def main(folder):
    tokenizer = llama3()
    trainer = trainers.BpeTrainer(
        vocab_size=128_000,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        special_tokens=["<|begin_of_text|>", "<|eot_id|>"],
        max_token_length=128,
        show_progress=False,
    )
    tokenizer.train_from_iterator(corpus(), trainer)
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "text.txt").write_text("".join(topics.values()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

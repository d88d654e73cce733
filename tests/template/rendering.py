"""Chats as text, by us and by transformers. BULKHEAD_TEST_TEMPLATES may name further templates."""

import os
from pathlib import Path

import pytest
from conversations import TEMPLATES, for_transformers

NAMED_TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
QUIRKS = TEMPLATES / "quirks"
FOLDERS = [TEMPLATES, QUIRKS, *map(Path, filter(None, [os.environ.get("BULKHEAD_TEST_TEMPLATES")]))]
ALL_TEMPLATES = [path for folder in FOLDERS for path in sorted(folder.glob("*.jinja"))]

every_template = pytest.mark.parametrize("path", ALL_TEMPLATES, ids=lambda path: path.stem)


def render(driver, template, messages, **options):
    answer = driver.ask(template=template, messages=messages, named_tokens=NAMED_TOKENS, **options)
    return "".join(text for text, _ in answer["pieces"])


def transformers_render(template, messages, variables=None, parse_arguments=True, **options):
    from transformers.utils.chat_template_utils import render_jinja_template

    chats = [for_transformers(messages, parse_arguments)]
    settings = options | (variables or {}) | NAMED_TOKENS
    return render_jinja_template(chats, chat_template=template, **settings)[0][0]

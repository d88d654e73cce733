"""Streams a reply with the openai SDK, then gets the very same reply again from its seed."""

import os

from openai import OpenAI
from openai.types.chat import ChatCompletionMessageParam

client = OpenAI(
    base_url=os.environ.get("OPENAI_BASE_URL", "http://127.0.0.1:8000/v1"),
    api_key=os.environ.get("OPENAI_API_KEY", "none"),
)
model = client.models.list().data[0].id
messages: list[ChatCompletionMessageParam] = [{"role": "user", "content": "Describe the sea."}]

streamed = ""
for chunk in client.chat.completions.create(
    model=model, messages=messages, max_tokens=24, stream=True
):
    seed = (chunk.model_extra or {})["seed"]  # The server drew it, since we gave none.
    text = chunk.choices[0].delta.content or ""
    print(text, end="", flush=True)
    streamed += text

replay = client.chat.completions.create(model=model, messages=messages, max_tokens=24, seed=seed)
print(f"\n\nThe same again from seed {seed}: {replay.choices[0].message.content == streamed}")

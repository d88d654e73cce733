"""Reads a reply into a Pydantic model. The server allows only tokens that fit its schema."""

import os
from typing import Literal

from openai import OpenAI
from pydantic import BaseModel, Field


class Review(BaseModel):
    mood: Literal["pleased", "annoyed"]
    stars: int = Field(ge=1, le=5)


client = OpenAI(
    base_url=os.environ.get("OPENAI_BASE_URL", "http://127.0.0.1:8000/v1"),
    api_key=os.environ.get("OPENAI_API_KEY", "none"),
)
reply = client.chat.completions.parse(
    model=client.models.list().data[0].id,
    messages=[{"role": "user", "content": "Rate this review as JSON: I love it, five stars!"}],
    response_format=Review,
    temperature=0,
)
print(repr(reply.choices[0].message.parsed))

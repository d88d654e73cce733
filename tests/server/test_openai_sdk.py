"""The official SDK, unchanged, against the real model."""

import json
from typing import Literal

import openai
import pydantic
import pytest
from support.server import Server

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
GREEDY = {"model": "real", "messages": QUESTION, "temperature": 0, "max_tokens": 10}


@pytest.fixture(scope="module")
def client(real_model, tool_template):
    flags = ["--served-model-name", "real", "--api-key", "sesame", "--chat-template", tool_template]
    with Server(real_model, *flags, "--max-model-len", 1024, "--max-body-bytes", 65536) as server:
        yield openai.OpenAI(base_url=f"{server.url}/v1", api_key="sesame", max_retries=0)


def test_plain_and_streamed_chat(client):
    plain = client.chat.completions.create(**GREEDY)
    openai.types.chat.ChatCompletion.model_validate(plain.to_dict())
    assert "Paris" in plain.choices[0].message.content

    with client.chat.completions.stream(**GREEDY, stream_options={"include_usage": True}) as stream:
        for event in stream:
            if event.type == "chunk":
                openai.types.chat.ChatCompletionChunk.model_validate(event.chunk.to_dict())
        streamed = stream.current_completion_snapshot
    assert streamed.choices[0].message.content == plain.choices[0].message.content
    assert streamed.usage == plain.usage
    assert streamed.system_fingerprint == plain.system_fingerprint


def test_a_tools_round_trip(client):
    class Weather(pydantic.BaseModel):
        city: Literal["Paris", "Rome"]

    request = GREEDY | {"tools": [openai.pydantic_function_tool(Weather)], "max_tokens": 80}
    forced = request | {"tool_choice": "required", "parallel_tool_calls": False}
    (choice,) = client.chat.completions.create(**forced).choices
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, call.function.name) == ("tool_calls", "Weather")

    with client.chat.completions.stream(**forced) as stream:
        (streamed,) = stream.get_final_completion().choices[0].message.tool_calls
    assert streamed.function.parsed_arguments == Weather(**json.loads(call.function.arguments))

    result = {"role": "tool", "tool_call_id": call.id, "content": "sunny"}
    followed = {"messages": [*QUESTION, choice.message, result], "max_tokens": 4}
    answer = client.chat.completions.create(**request | followed, tool_choice="none")
    assert answer.choices[0].message.content


def test_parse_into_a_model(client):
    class Capital(pydantic.BaseModel):
        city: str = pydantic.Field(max_length=12)
        coastal: bool

    reply = client.chat.completions.parse(**GREEDY | {"max_tokens": 60}, response_format=Capital)
    assert isinstance(reply.choices[0].message.parsed, Capital)


def test_choices_logprobs_and_usage(client):
    fields = {"temperature": 1.5, "max_tokens": 4, "n": 3, "seed": 1}
    reply = client.chat.completions.create(**GREEDY | fields, logprobs=True, top_logprobs=2)
    openai.types.chat.ChatCompletion.model_validate(reply.to_dict())
    entries = [entry for choice in reply.choices for entry in choice.logprobs.content]
    assert [choice.index for choice in reply.choices] == [0, 1, 2]
    assert reply.usage.completion_tokens == len(entries) >= 3
    assert all(entry.logprob <= entry.top_logprobs[0].logprob <= 0 for entry in entries)


def test_completions_and_models(client):
    reply = client.completions.create(
        model="real", prompt="The capital of France is", temperature=0, max_tokens=1, logprobs=2
    )
    openai.types.Completion.model_validate(reply.to_dict())
    assert reply.choices[0].logprobs.tokens == [" Paris"]
    assert [model.id for model in client.models.list()] == [client.models.retrieve("real").id]


def test_each_error_has_its_class(client):
    def saying(text):
        return GREEDY | {"messages": [{"role": "user", "content": text}]}

    create = client.chat.completions.create
    with pytest.raises(openai.BadRequestError) as caught:
        create(**GREEDY | {"temperature": -1})
    assert caught.value.param == "temperature"
    assert caught.value.request_id
    with pytest.raises(openai.BadRequestError) as caught:
        create(**saying("word " * 2000), stream=True)
    assert caught.value.code == "context_length_exceeded"
    with pytest.raises(openai.NotFoundError):
        create(**GREEDY | {"model": "other"})
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").chat.completions.create(**GREEDY)
    with pytest.raises(openai.PermissionDeniedError):
        create(**GREEDY, extra_headers={"Origin": "https://elsewhere.example"})
    with pytest.raises(openai.APIStatusError) as caught:
        create(**saying("x" * 70_000))
    assert caught.value.status_code == 413

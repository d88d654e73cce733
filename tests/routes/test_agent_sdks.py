"""The SDKs that agents are built on, with their defaults, through a round of a tool."""

import asyncio
import json
import os
from unittest import mock

import agents
import anthropic
import openai
import pydantic
import pydantic_ai
import pytest
from script import (
    ARGUMENTS,
    ASK_PLACE,
    ASK_WEATHER,
    FORECAST,
    MESSAGES_TOOL,
    PLACE,
    RESPONSES_TOOL,
    VERDICT,
)

MODEL = "scripted"
streamed_or_not = pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])


class Place(pydantic.BaseModel):
    city: str
    days: int


@pytest.fixture(scope="module", autouse=True)
def environment(serve):
    """Holds only what the manual tells a user to set."""
    with serve("--api-key", "secret") as server:
        variables = {
            "OPENAI_BASE_URL": f"{server.url}/v1",
            "OPENAI_API_KEY": "secret",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "ANTHROPIC_BASE_URL": server.url,
            "ANTHROPIC_API_KEY": "secret",
        }
        agents.set_trace_processors([])  # Should the variable fail, there is still no exporter.
        with mock.patch.dict(os.environ, variables, clear=True):
            yield


@pytest.fixture(scope="module")
def runner():
    """One event loop for all, since openai-agents keeps its connections between runs."""
    with asyncio.Runner() as runner:
        yield runner


@pytest.fixture
def weather():
    asked = []

    def weather(city: str) -> str:
        """Looks outside."""
        asked.append({"city": city})
        return FORECAST

    yield weather
    assert asked == [ARGUMENTS]


@streamed_or_not
def test_openai(weather, streamed):
    def respond():
        request = {"model": MODEL, "input": history, "tools": [RESPONSES_TOOL]}
        if not streamed:
            return client.responses.create(**request)
        with client.responses.stream(**request) as stream:
            return stream.get_final_response()

    with openai.OpenAI() as client:
        history = [{"role": "user", "content": ASK_WEATHER}]
        history += respond().output
        call = history[-1]
        result = weather(**json.loads(call.arguments))
        history.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
        assert respond().output_text == VERDICT


@streamed_or_not
def test_anthropic(weather, streamed):
    def respond():
        request = {"model": MODEL, "messages": history, "tools": [MESSAGES_TOOL], "max_tokens": 999}
        if not streamed:
            return client.messages.create(**request)
        with client.messages.stream(**request) as stream:
            return stream.get_final_message()

    with anthropic.Anthropic() as client:
        history = [{"role": "user", "content": ASK_WEATHER}]
        first = respond()
        call = first.content[-1]
        result = {"type": "tool_result", "tool_use_id": call.id, "content": weather(**call.input)}
        history += [
            {"role": "assistant", "content": first.content},
            {"role": "user", "content": [result]},
        ]
        second = respond()
        counted = client.messages.count_tokens(model=MODEL, messages=history, tools=[MESSAGES_TOOL])
    assert second.content[0].text == VERDICT
    assert counted.input_tokens == second.usage.input_tokens


def test_the_sdks_parse_structured_output():
    question = [{"role": "user", "content": ASK_PLACE}]
    with openai.OpenAI() as client:
        response = client.responses.parse(model=MODEL, input=question, text_format=Place)
    with anthropic.Anthropic() as client:
        message = client.messages.parse(
            model=MODEL, messages=question, max_tokens=99, output_format=Place
        )
    assert response.output_parsed == message.parsed_output == Place(**PLACE)


def test_anthropic_raises_its_own_errors():
    request = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
    with anthropic.Anthropic() as client:
        with pytest.raises(anthropic.NotFoundError, match="not_found_error"):
            client.messages.create(model="another", **request)
        with pytest.raises(anthropic.AuthenticationError, match="x-api-key"):
            client.with_options(api_key="wrong").messages.create(model=MODEL, **request)


@streamed_or_not
def test_openai_agents(runner, weather, streamed):
    async def run():
        agent = agents.Agent(
            "a", model=MODEL, instructions="Help.", tools=[agents.function_tool(weather)]
        )
        if not streamed:
            return await agents.Runner.run(agent, ASK_WEATHER)
        result = agents.Runner.run_streamed(agent, ASK_WEATHER)
        async for _ in result.stream_events():
            pass
        return result

    assert runner.run(run()).final_output == VERDICT


@streamed_or_not
@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_pydantic_ai(runner, weather, provider, streamed):
    async def ignore(context, events):
        async for _ in events:
            pass

    agent = pydantic_ai.Agent(f"{provider}:{MODEL}", instructions="Help.", tools=[weather])
    result = runner.run(agent.run(ASK_WEATHER, event_stream_handler=ignore if streamed else None))
    assert result.output == VERDICT

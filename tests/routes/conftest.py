import pytest
from script import CUES, GREETING
from support.chat_routes import CHAT, take_turn
from support.scripted import scripted_model, scripted_server
from support.server import ROOT

PAGE = 64


@pytest.fixture(scope="session")
def serve(tmp_path_factory):
    folder = scripted_model(tmp_path_factory.mktemp("scripted"), GREETING, CUES)
    template = ROOT / "tests/template/templates/hermes.jinja"
    return lambda *flags: scripted_server(folder, template, "--max-model-len", 2048, *flags)


@pytest.fixture(scope="session")
def server(serve):
    with serve() as started:
        yield started


@pytest.fixture
def assert_same_prompt(server, request):
    """A page is reused only if all the tokens up to its end are equal. So two bodies have one
    prompt if they end alike for a page, have one length, and the second reuses the first."""

    def check(path, body, chat_body):
        ending = {"role": "system", "content": "#" * PAGE}  # After a user's, reasoning is dropped.
        turns = []
        for route, fields in [(CHAT, chat_body), (path, body)]:
            history = "input" if "input" in fields else "messages"
            fields = fields | {history: [*fields[history], ending], "cache_salt": request.node.name}
            turns.append(take_turn(server, route, fields))
        assert turns[0] == turns[1]
        assert turns[1].cached_tokens == (turns[1].prompt_tokens - 1) // PAGE * PAGE

    return check

"""`bulkhead chat` in a pipe and in a pseudo-terminal."""

import re
import threading
from contextlib import contextmanager

import pexpect
from support.command import bulkhead, clean_environment
from support.other_server import Refusal, other_server
from support.server import BULKHEAD, PATIENCE

UP, LEFT = "\x1b[A", "\x1b[D"
HOSTILE = "a\x1b]0;title\x07b\x1b[2Jc\x9b2Jd\re\x08\u202ef\tg\n"


def deltas(*parts):
    return [{"choices": [{"delta": part}]} for part in parts]


@contextmanager
def terminal(server, *flags):
    arguments = ["chat", "--url", server.url, *map(str, flags)]
    environment = clean_environment(TERM="xterm", LC_ALL="C")
    with pexpect.spawn(
        str(BULKHEAD), arguments, env=environment, encoding="utf-8", timeout=PATIENCE
    ) as chat:
        wait_for_prompt(chat)
        yield chat
        chat.sendeof()
        chat.expect(pexpect.EOF)
    assert chat.exitstatus == 0


def wait_for_prompt(chat):
    """Returns what was printed before it."""
    chat.expect_exact("\n> ")
    chat.waitnoecho()
    return chat.before


def say(chat, keys):
    chat.sendline(keys)
    return wait_for_prompt(chat)


def test_a_pipe_gets_the_servers_answer_and_nothing_else(real_server):
    flags = ["--seed", 5, "--temperature", 0.8, "--max-tokens", 8, "--system", "Be brief."]
    result = bulkhead("chat", "--url", real_server.url + "/v1", *flags, stdin="Name a tree.\n")
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Name a tree."},
    ]
    expected = real_server.chat(messages, seed=5, temperature=0.8, max_tokens=8)
    assert result.stdout.rstrip("\n") == expected["choices"][0]["message"]["content"].rstrip("\n")
    assert result.stderr == ""


def test_a_terminal_gets_the_answer_and_its_speed(real_server):
    expected = real_server.chat("Name a tree.", temperature=0, max_tokens=4)
    with terminal(real_server, "--temperature", 0, "--max-tokens", 4) as chat:
        shown = say(chat, "Name a tree.")
    assert expected["choices"][0]["message"]["content"] in shown
    assert re.search(r"\[cut at 4 tokens, [\d.]+ tok/s, first in \d+ ms, seed \d+\]", shown)


def test_a_pipe_drops_reasoning_and_control_characters():
    events = deltas({"reasoning_content": "Hmm."}, {"content": HOSTILE})
    with other_server(lambda request: events) as server:
        result = bulkhead("chat", "--url", server.url, stdin="Hi", OPENAI_API_KEY="k")
        assert "no message" in bulkhead("chat", "--url", server.url, status=1).stderr
    assert result.stdout == "a�]0;title�b�[2Jc�2Jde��f\tg\n"
    assert server.authorization == "Bearer k"


def test_reasoning_is_dim_and_control_characters_never_reach_the_terminal():
    def reply(request):
        if len(server.requests) > 1:
            raise Refusal(400, HOSTILE)
        return deltas({"reasoning": "Hmm."}, {"reasoning": HOSTILE}, {"content": HOSTILE})

    with other_server(reply) as server, terminal(server) as chat:
        shown = say(chat, "One") + say(chat, "Two")
    assert "\x1b[2mHmm.\x1b[0m" in shown and "answers 400" in shown
    assert not re.search("[\x1b\x07\x08\x9b\u202e]", re.sub("\x1b\\[[02]m", "", shown))


def test_editing_history_and_a_salt_for_each_conversation():
    def reply(request):
        if request["messages"][-1]["content"] == "Fail":
            raise Refusal(400, "too long")
        return deltas({"content": "Yes"})

    with other_server(reply) as server, terminal(server) as chat:
        for keys in (f"Gr0e{LEFT}\x7füß", UP, "Fail", "Two\\\nlines", "/new", "Afresh"):
            say(chat, keys)
    *earlier, afresh = server.requests
    contents = [message["content"] for message in earlier[-1]["messages"]]
    assert contents == ["Grüße", "Yes", "Grüße", "Yes", "Two\nlines"]
    assert afresh["messages"] == [{"role": "user", "content": "Afresh"}]
    assert len({request["cache_salt"] for request in earlier}) == 1
    assert afresh["cache_salt"] != earlier[0]["cache_salt"]


def test_ctrl_c_stops_a_reply_or_a_line_and_not_the_program():
    finished = threading.Event()

    def reply(request):
        yield from deltas({"content": "So far"})
        if len(request["messages"]) == 1:
            finished.wait(PATIENCE)

    with other_server(reply) as server, terminal(server) as chat:
        chat.sendline("Go on")
        chat.expect_exact("So far")
        chat.sendintr()
        assert "stopped after 1 token" in wait_for_prompt(chat)
        chat.send("Never mind")
        chat.expect_exact("Never mind")
        chat.sendintr()
        wait_for_prompt(chat)
        say(chat, "Next")
        finished.set()
    contents = [message["content"] for message in server.requests[-1]["messages"]]
    assert contents == ["Go on", "So far", "Next"]

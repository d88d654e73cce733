"""What the scripted model says, and the tool that it calls."""

import json

GREETING = 'Olá, "friend".\nHow can I help?'
THOUGHT = "The tool will know that."
PREAMBLE = "One moment."
ARGUMENTS = {"city": "Lisboa"}
FORECAST = "sunny"
VERDICT = "Take a hat along."
PLACE = {"city": "Porto", "days": 3}

# Each of these is a cue.
ASK_WEATHER = "Do I need a coat?"
ASK_PLACE = "Where to?"
ASK_NAMESPACE = "Use the full names."

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
FUNCTION = {"name": "weather", "description": "Looks outside.", "parameters": SCHEMA}
CHAT_TOOL = {"type": "function", "function": FUNCTION}
RESPONSES_TOOL = {"type": "function", **FUNCTION}
MESSAGES_TOOL = {"name": "weather", "description": "Looks outside.", "input_schema": SCHEMA}


def say(role, content, **members):
    return {"role": role, "content": content, **members}


def call(name):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': ARGUMENTS})}\n</tool_call>"


CUES = {
    ASK_WEATHER: f"<think>\n{THOUGHT}\n</think>\n\n{PREAMBLE}\n{call('weather')}",
    ASK_PLACE: json.dumps(PLACE),
    ASK_NAMESPACE: f"{call('sky__weather')}\n{call('sea__weather')}",
    FORECAST: VERDICT,
}

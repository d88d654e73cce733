"""Flattens JSON into facts such as `choices[].text: [string]`, so that an addition is only one more
fact and a loss is a missing one."""

from collections import defaultdict

TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
# Programs branch on these, so their values are held and not only their types.
ENUMERATED = {
    *("status", "object", "role", "type", "code", "param", "finish_reason", "owned_by", "format"),
    *("content-type[]", "cache-control[]", "allow[]", "vary[]", "x-accel-buffering[]"),
    *("access-control-allow-origin[]", "access-control-allow-methods[]"),
    *("access-control-allow-headers[]", "access-control-expose-headers[]"),
}
KEYED_BY_TOKEN = "choices[].logprobs.top_logprobs[]"


def walk(value, path):
    yield path, value
    if isinstance(value, list):
        for item in value:
            yield from walk(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, member in value.items():
            name = "*" if path.endswith(KEYED_BY_TOKEN) else key
            yield from walk(member, f"{path}.{name}")


def values_by_path(document):
    found = defaultdict(list)
    for key, member in document.items():
        for path, value in walk(member, key):
            found[path].append(value)
    return dict(found)


def describe(path, value):
    if path.rpartition(".")[2] in ENUMERATED and isinstance(value, str | int):
        return f"={value}"
    return TYPE_NAMES[type(value)]


def shape_of(document):
    shape = {}
    for path, values in values_by_path(document).items():
        kinds = {describe(path, value) for value in values}
        if "number" in kinds:
            kinds.discard("integer")  # A log-probability may happen to be whole.
        shape[path] = sorted(kinds)
    return shape


def assert_nothing_lost(recorded, now):
    """Both map names to lists of facts. What was null may since have gained a value."""
    assert recorded
    lost = {
        name: {"was": facts, "is": now.get(name, "absent")}
        for name, facts in recorded.items()
        if name not in now or set(facts) - {"null"} - set(now[name])
    }
    assert not lost, lost


def assert_holds(document, expected):
    """Each path of `expected` has that value, in at least one item where it leads into a list."""
    found = values_by_path(document)
    for path, value in expected.items():
        assert value in found.get(path, []), f"{path} is {found.get(path)}, not {value!r}"

"""python bench_cases.py: prints the cases that bench_grammar reads."""

import json

from usual_schemas import ORDER, ZOD_USER, ZOD_USER_INSTANCE, Order

PROSE = (
    "The parcel left the warehouse on Monday, but the courier's van broke down near the river, "
    "so it will arrive about two days late. We have refunded the cost of shipping."
)
WIDE = {f"field_{i}": {"type": ["string", "number", "null"][i % 3]} for i in range(100)}


def text_case(**limits):
    schema = {"type": "object", "properties": {"text": {"type": "string", **limits}}}
    return {"schema": schema, "output": json.dumps({"text": PROSE})}


CASES = {
    "Pydantic order": {"schema": Order.model_json_schema(), "output": json.dumps(ORDER)},
    "Pydantic order, indented": {
        "schema": Order.model_json_schema(),
        "output": json.dumps(ORDER, indent=2),
    },
    "Zod user": {"schema": ZOD_USER, "output": json.dumps(ZOD_USER_INSTANCE)},
    "any object": {"schema": {"type": "object"}, "output": json.dumps(ORDER)},
    "100 optional properties": {
        "schema": {"type": "object", "properties": WIDE},
        "output": json.dumps({f"field_{i}": "some text" for i in range(0, 100, 6)}),
    },
    "enum of 1,000": {
        "schema": {
            "type": "array",
            "items": {"enum": [f"{i * 7919} Main St" for i in range(1000)]},
        },
        "output": json.dumps([f"{i * 7919} Main St" for i in range(0, 1000, 100)]),
    },
    "string with maxLength": text_case(minLength=1, maxLength=200),
    "pattern": text_case(pattern="^[A-Za-z ,.']+$"),
    "pattern with a count": text_case(pattern="^[A-Za-z ,.']{1,200}$"),
    "regex of free text": {"regex": "[^<]*", "output": PROSE},
}

if __name__ == "__main__":
    print(json.dumps(CASES))

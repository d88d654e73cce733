"""Schemas as Pydantic and Zod write them, each with an instance."""

import datetime
import decimal
import enum
import ipaddress
import uuid
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field


class Status(enum.Enum):
    OPEN = "open"
    SHIPPED = "shipped"


class Card(BaseModel):
    kind: Literal["card"] = "card"
    last_digits: str = Field(pattern=r"^\d{4}$")


class Voucher(BaseModel):
    kind: Literal["voucher"] = "voucher"
    value: decimal.Decimal = Field(max_digits=6, decimal_places=2)


class Line(BaseModel):
    model_config = ConfigDict(extra="forbid")
    name: str = Field(min_length=1, max_length=60)
    quantity: int = Field(gt=0, le=500, multiple_of=5)
    discount: float = Field(ge=0, lt=1)
    parts: list["Line"] = []


class Order(BaseModel):
    id: uuid.UUID
    status: Status
    placed: datetime.datetime
    due: datetime.date | None = None
    origin: ipaddress.IPv4Address
    payment: Annotated[Card | Voucher, Field(discriminator="kind")]
    lines: list[Line] = Field(min_length=1, max_length=20)
    place: tuple[float, float]
    stock: dict[Status, int] = {}
    note: str | None = None


ORDER = {
    "id": "7c9e6679-7425-40de-944b-e07fc1f90ae7",
    "status": "shipped",
    "placed": "2024-02-29T09:30:00Z",
    "due": None,
    "origin": "192.0.2.14",
    "payment": {"kind": "voucher", "value": "12.50"},
    "lines": [
        {"name": "Steel shelf bracket, large", "quantity": 40, "discount": 0.15},
        {
            "name": "Café table with a round top",
            "quantity": 5,
            "discount": 0,
            "parts": [{"name": "Wooden leg", "quantity": 20, "discount": 0.5}],
        },
    ],
    "place": [48.8566, -2.35],
    "stock": {"open": 3},
    "note": "Please ring twice and leave the boxes with the neighbour if nobody answers the door.",
}

EMAIL = r"^(?!\.)(?!.*\.\.)[\w.+'-]*[\w+-]@([A-Za-z0-9][A-Za-z0-9-]*\.)+[A-Za-z]{2,}$"
SAFE_INTEGER = {"type": "integer", "minimum": 1 - 2**53, "maximum": 2**53 - 1}
ZOD_USER = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "type": "object",
    "properties": {
        "email": {
            "type": "string",
            "format": "email",
            "pattern": EMAIL,
        },
        "site": {"type": "string", "format": "uri"},
        "handle": {"type": "string", "format": "starts_with", "pattern": "^@.*"},
        "age": SAFE_INTEGER,
        "score": {"type": "number", "exclusiveMinimum": 0},
        "role": {"type": "string", "enum": ["admin", "member"]},
        "nickname": {"anyOf": [{"not": {}}, {"type": ["string", "null"]}]},
        "pair": {"type": "array", "items": [{"type": "string"}, {"$ref": "#/properties/age"}]},
        "flags": {
            "type": "object",
            "propertyNames": {"type": "string"},
            "additionalProperties": {"type": "boolean"},
        },
        "friends": {"type": "array", "items": {"$ref": "#/definitions/friend"}},
    },
    "required": ["email", "site", "handle", "age", "score", "role", "pair", "flags"],
    "additionalProperties": False,
    "definitions": {"friend": {"allOf": [{"$ref": "#"}, {"required": ["nickname"]}]}},
}
ZOD_USER_INSTANCE = {
    "email": "first.last@example.org",
    "site": "https://example.org/about?page=2#top",
    "handle": "@first",
    "age": 31,
    "score": 0.25,
    "role": "member",
    "nickname": "the one who always brings cake to the meeting",
    "pair": ["left", -7],
    "flags": {"newsletter": True, "dark mode": False},
    "friends": [],
}

"""Objects in, objects out, and errors as values. Run it with `./dev python`."""

import tempfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from typing import Annotated

from ebro import DeltaTable, either


class State(Enum):
    OPEN = "open"
    PAID = "paid"


@dataclass(frozen=True)
class Line:
    item: str
    price: Annotated[Decimal, "decimal(10,2)"]


@dataclass(frozen=True)
class Order:
    id: int
    placed: datetime
    state: State = State.OPEN
    lines: list[Line] = field(default_factory=list)
    note: str | None = None


@dataclass(frozen=True)
class Status:
    id: int
    state: State


with tempfile.TemporaryDirectory() as directory:
    now = datetime.now(UTC)
    first = Order(1, now, lines=[Line("tea", Decimal("3.50"))])
    orders = DeltaTable.create(f"{directory}/orders", Order)
    orders.append([first, Order(2, now, note="call first")])
    orders.merge_keyed([Status(2, State.PAID)], keys=["id"])

    assert orders.read(Order, filters="id = 1") == [first]
    print("Only two columns are read:", orders.read(Status))

    for name in ("orders", "odrers"):
        match either.DeltaTable(f"{directory}/{name}").count():
            case either.Ok(rows):
                print(f"{name} has {rows} rows")
            case either.Err(error):
                print(f"{name}: {error.code}")

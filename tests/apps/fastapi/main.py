import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI
from pydantic import BaseModel


class Order(BaseModel):
    id: int


def append_to_journal(line: str) -> None:
    with Path(os.environ["JOURNAL"]).open("a") as journal:
        journal.write(f"{line}\n")


@asynccontextmanager
async def manage_lifespan(_app: FastAPI) -> AsyncIterator[None]:
    yield
    await asyncio.sleep(0.3)
    append_to_journal(f"shutdown {os.environ['PORT']}")


app = FastAPI(lifespan=manage_lifespan)


@app.get("/")
async def get_name() -> str:
    return "FastAPI"


@app.post("/orders")
async def create_order(order: Order) -> dict[str, int | str]:
    await asyncio.sleep(0.02)
    append_to_journal(f"order {order.id}")
    return {"id": order.id, "port": os.environ["PORT"]}

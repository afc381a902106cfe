"""SQLAlchemy's async engine: one task waits for a query, while another blocks inside its greenlet."""

import asyncio
import sys
import time

from sqlalchemy import event, text
from sqlalchemy.ext.asyncio import create_async_engine

engine = create_async_engine("sqlite+aiosqlite:///" + sys.argv[1])
napping = []


@event.listens_for(engine.sync_engine, "connect")
def add_function(connection, _):
    connection.create_function("nap", 0, lambda: napping.append(1) or time.sleep(999))


def query(connection):
    connection.execute(text("select nap()"))


def block(_):
    print("ready", flush=True)
    sys.stdin.read()


async def handler(work):
    async with engine.connect() as connection:
        await connection.run_sync(work)


async def main():
    waiting = asyncio.create_task(handler(query), name="waiting")
    while not napping:
        await asyncio.sleep(0.005)
    await asyncio.gather(waiting, asyncio.create_task(handler(block), name="running"))


asyncio.run(main())

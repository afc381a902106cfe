"""A FastAPI service with middleware. `orders` is the slow handler, and it only ever awaits."""

import asyncio
import os

import backend
from fastapi import FastAPI


class Audit:
    def __init__(self, app):
        self.app = app

    async def __call__(self, *request):
        await self.app(*request)


def timed(app):
    async def measure(*request):
        await app(*request)

    return measure


app = FastAPI()
app.add_middleware(timed)
app.add_middleware(Audit)


@app.get("/orders")
async def orders():
    reader, writer = await asyncio.open_connection("127.0.0.1", int(os.environ["WAREHOUSE_PORT"]))
    writer.write(b"GET /stock HTTP/1.0\r\n\r\n")
    answer = await reader.read()  # waits for the warehouse
    writer.close()
    return len(answer)


@app.get("/prices")
def prices():
    return backend.add_up()

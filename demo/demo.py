"""A small shop, with faults to find.

Shoppers browse and check out on an event loop, and two threads make thumbnails. Try:

    tachyon-top run --live demo/demo.py

The header names the handler that blocks the loop. Functions (1) leads to the hot line, and
Tasks (4) shows what two thousand subscribers wait for.
"""

from __future__ import annotations

import asyncio
import json
import queue
import random
import threading
import time
from dataclasses import dataclass

SHOPPERS = 12
SUBSCRIBERS = 2000
WORDS = "oak steel linen lamp chair table shelf rug blue green round tall".split()


@dataclass
class Product:
    title: str
    cents: int


def edit_distance(left: str, right: str) -> int:
    row = list(range(len(right) + 1))
    for i, a in enumerate(left, 1):
        corner, row[0] = row[0], i
        for j, b in enumerate(right, 1):
            corner, row[j] = row[j], min(row[j] + 1, row[j - 1] + 1, corner + (a != b))
    return row[-1]


def charge_card(cents: int) -> str:
    time.sleep(0.25)  # stands for a payment client that is not async
    return f"receipt-{cents}"


def shrink(pixels: bytes) -> bytes:
    return bytes(sum(pixels[at : at + 4]) // 4 for at in range(0, len(pixels), 4))


def make_thumbnails(uploads: queue.Queue[bytes]) -> None:
    while True:
        shrink(uploads.get())


class Shop:
    def __init__(self) -> None:
        self.catalogue = [
            Product(" ".join(random.sample(WORDS, 3)), random.randrange(500, 50_000))
            for _ in range(60)
        ]
        self.uploads: queue.Queue[bytes] = queue.Queue(maxsize=100)
        self.database = asyncio.Semaphore(4)
        self.sale_begins = asyncio.Event()

    async def fetch_products(self) -> list[Product]:
        async with self.database:
            await asyncio.sleep(random.uniform(0.01, 0.04))
        return self.catalogue

    async def search(self, query: str) -> str:
        products = await self.fetch_products()
        ranked = sorted(products, key=lambda product: edit_distance(query, product.title))
        return json.dumps([vars(product) for product in ranked], indent=2)

    async def checkout(self) -> str:
        basket = random.sample(await self.fetch_products(), 3)
        return charge_card(sum(product.cents for product in basket))

    async def browse(self) -> None:
        while True:
            await self.search(" ".join(random.sample(WORDS, 2)))
            await asyncio.sleep(random.uniform(0.1, 0.5))

    async def take_orders(self) -> None:
        while True:
            await asyncio.sleep(random.uniform(0.5, 1))
            await self.checkout()
            await asyncio.sleep(random.uniform(2, 4))

    async def take_uploads(self) -> None:
        while True:
            if not self.uploads.full():
                self.uploads.put_nowait(random.randbytes(80_000))
            await asyncio.sleep(0.2)

    async def subscribe(self) -> None:
        await self.sale_begins.wait()

    async def notify_subscribers(self) -> None:
        names = (f"subscriber-{number}" for number in range(SUBSCRIBERS))
        await asyncio.gather(*(asyncio.create_task(self.subscribe(), name=name) for name in names))


async def main() -> None:
    shop = Shop()
    for number in (1, 2):
        threading.Thread(
            target=make_thumbnails, args=[shop.uploads], name=f"thumbs-{number}", daemon=True
        ).start()
    print("The shop is open.", flush=True)
    await asyncio.gather(
        *(asyncio.create_task(shop.browse(), name=f"shopper-{n}") for n in range(SHOPPERS)),
        asyncio.create_task(shop.take_orders(), name="orders"),
        asyncio.create_task(shop.take_uploads(), name="uploads"),
        asyncio.create_task(shop.notify_subscribers(), name="newsletter"),
    )


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except KeyboardInterrupt:
        pass

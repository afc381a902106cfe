"""Celery tasks, with a folder for a broker. `orders` is the slow one. As a script it queues work."""

import os

import backend
from celery import Celery

FOLDER = os.environ["BROKER_FOLDER"]
app = Celery("celery_shop", broker="filesystem://")
app.conf.broker_transport_options = {
    "data_folder_in": FOLDER,
    "data_folder_out": FOLDER,
    "control_folder": FOLDER + "-control",
    "polling_interval": 0.05,
}
app.conf.worker_enable_remote_control = False
app.conf.worker_prefetch_multiplier = 0


@app.task
def orders():
    backend.ask_the_warehouse()


@app.task
def prices():
    backend.add_up()


if __name__ == "__main__":
    for _ in range(200):
        app.send_task("celery_shop.orders")
        app.send_task("celery_shop.prices")

"""What the shop's handlers call: a slow peer on loopback, and some work of their own."""

import http.client
import os


def ask_the_warehouse():
    connection = http.client.HTTPConnection("127.0.0.1", int(os.environ["WAREHOUSE_PORT"]))
    connection.request("GET", "/stock")
    answer = connection.getresponse().read()  # waits for the warehouse
    connection.close()
    return answer


def add_up():
    return sum(number * number for number in range(20_000))

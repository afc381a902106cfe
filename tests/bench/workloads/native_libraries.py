"""Usage: native_libraries.py numpy|pandas|lxml|orjson. Work that is done in compiled code."""

import sys


def numpy():
    import numpy

    matrix = numpy.random.default_rng(0).random((400, 400))
    return lambda: numpy.sort(numpy.exp(matrix @ matrix / 400), axis=None)


def pandas():
    import numpy
    import pandas

    random = numpy.random.default_rng(0)
    keys = random.integers(0, 5000, 100_000)
    table = pandas.DataFrame(
        {"key": keys, "text": keys.astype(str), "value": random.random(100_000)}
    )
    return lambda: (table.groupby("text").value.mean(), table.sort_values("key").value.rank())


def lxml():
    from lxml import etree

    text = ("<list>" + "<item id='7'><name>a &amp; b</name></item>" * 5000 + "</list>").encode()
    return lambda: etree.tostring(etree.fromstring(text))


def orjson():
    import orjson

    rows = [{"id": number, "name": "a & b", "size": [6.4, 4.8]} for number in range(5000)]
    return lambda: orjson.loads(orjson.dumps(rows))


work = globals()[sys.argv[-1]]()
work()
print("ready", flush=True)
while True:
    work()

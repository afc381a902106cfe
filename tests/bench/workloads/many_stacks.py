"""Visits COUNT distinct stacks, in an order with no pattern, for about 50 us each.
Usage: many_stacks.py [COUNT]"""

import itertools
import random
import sys

count = int(sys.argv[1]) if len(sys.argv) > 1 else 50_000
WIDTH = 40

steps = {}
for number in range(WIDTH * WIDTH):
    body = "path[0](path[1:]) if path else sum(range(3000))"
    exec(compile(f"def step_{number}(path): {body}", f"part_{number % WIDTH}.py", "exec"), steps)

# Three levels of forty functions make the paths distinct, and a fourth has 1,600 leaves.
chance = random.Random(1)
paths = [
    [steps[f"step_{number}"] for number in (*callers, chance.randrange(WIDTH * WIDTH))]
    for callers in itertools.islice(itertools.product(range(WIDTH), repeat=3), count)
]
chance.shuffle(paths)

print("ready", flush=True)
for path in itertools.cycle(paths):
    path[0](path[1:])

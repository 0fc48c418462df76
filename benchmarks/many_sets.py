"""`assess` on 20 test sets of 500 against MNIST's training set, with its trace cached, in CPU seconds.

python benchmarks/many_sets.py

Run it in the checkout of another release too, to compare. One pass of inference over both sets is the peer.
"""

import inspect
import time
from collections.abc import Callable

from adequacy import assess
from adequacy.data import load_set
from adequacy.models import Tracer
from adequacy.studies import load_study

SETS, SIZE = 20, 500


def seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


model, train, test = load_study("mnist").original(), load_set("mnist:train"), load_set("mnist:test")
tests = [test.take(slice(SIZE * each, SIZE * (each + 1))) for each in range(SETS)]
assess(model, train, tests[0], proxies="size", corruptions=False)  # which fills the cache
peer = seconds(lambda: [Tracer(model, layers=[])(each) for each in (train, test)])
one_proxy = {"proxies": "lscd", "corruptions": False}
jobs = {"one proxy": one_proxy, "everything": {}}
if "cleaning" in inspect.signature(assess).parameters:
    jobs["one proxy, no cleaning"] = one_proxy | {"cleaning": False}
for name, options in jobs.items():
    took = seconds(lambda options=options: assess(model, train, tests, **options))
    print(f"{name}: {took:.1f} s, {took / peer:.1f} times the inference")

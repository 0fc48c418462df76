"""Each guide against unguided sampling, at an equal number of model calls.

    python benchmarks/guides.py --model lenet5.py:build --weights lenet5.safetensors

Every search runs until its attempts are spent. Its proxy is then scored on equally many images of each: the
guided search's finds, and the unguided one's valid failures followed by other valid variants.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd

from adequacy.corner_cases import CornerCases, ValidityCheck, find_corner_cases
from adequacy.data import load_set
from adequacy.models import Tracer, load_model
from adequacy.proxies import fit_proxies, proxy_names


def tally(found: CornerCases, calls: int) -> dict[str, float]:
    candidates = found.candidates.head(calls)
    failures = candidates[candidates["fails"] & candidates["valid"]]
    return {"failures": len(failures), "seeds that fail": failures["seed_row"].nunique()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--weights")
    parser.add_argument("--data-set", default="mnist")
    parser.add_argument("--guides", default=",".join(proxy_names()))
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    train, seeds = (load_set(f"{arguments.data_set}:{split}") for split in ("train", "test"))
    tracer = Tracer(load_model(arguments.model, arguments.weights))
    train_trace, guides, calls = tracer(train), arguments.guides.split(","), arguments.calls
    fitted = fit_proxies({*guides, "lscd"}, train_trace)
    search = partial(
        find_corner_cases, tracer, train, seeds, check=ValidityCheck.fit(train), train_trace=train_trace
    )

    default = search(count=500)
    ratio = [fitted["lscd"].score(tracer(images)).value for images in (default.images, seeds)]
    print(f"With the defaults: {default.statistics}\nlscd {ratio[0]:.2f}, and {ratio[1]:.2f} on the seeds\n")

    rows = []
    for seed in range(arguments.repeats):
        # A count that is out of reach keeps the quotas open. Duplicates cost attempts but no calls.
        spend = partial(search, count=100 * calls, attempts=round(1.1 * calls), seed=seed)
        unguided = spend(guide=None)
        kept = unguided.candidates.head(calls).query("kept_for != ''")
        baseline = tracer(unguided.images).take(np.argsort(~kept["fails"].to_numpy(), kind="stable"))
        rows.append({"guide": "none", **tally(unguided, calls)})
        for guide in guides:
            found = spend(guide=guide)
            assert min(len(found.candidates), len(unguided.candidates)) >= calls, "too many duplicates"
            finds = np.arange(min((found.candidates.head(calls)["kept_for"] != "").sum(), len(baseline)))
            ours, theirs = (fitted[guide].on(trace)([finds])[0] for trace in (tracer(found.images), baseline))
            rows.append(
                {"guide": guide, **tally(found, calls), "kept": len(finds), "proxy": ours, "unguided": theirs}
            )
    table = pd.DataFrame(rows).groupby("guide", sort=False).agg(["mean", "std"])
    print(table.to_string(float_format="{:.3g}".format, na_rep=""))


if __name__ == "__main__":
    main()

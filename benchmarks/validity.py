"""What the validity check passes: test images, spoilt ones, and generated digits that people judged.

python benchmarks/validity.py mnist [--judged validity-mnist.npz]
python benchmarks/validity.py flowers --size 128 --most 300 --embedding auto
"""

import argparse
import time

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.stats import binomtest

from adequacy.corner_cases import ValidityCheck, corrupt, corruption_names
from adequacy.data import ImageSet
from adequacy.studies.sets import read_set

PER_SETTING = 300


def report(name: str, passed: np.ndarray) -> None:
    low, high = binomtest(int(passed.sum()), len(passed)).proportion_ci(method="wilson")
    print(f"{name:42} {passed.mean():6.1%} [{low:.1%}, {high:.1%}] of {len(passed):,} pass")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_set")
    parser.add_argument(
        "--judged", help="an .npz of images, labels, answers (two people's) and selforacle_valid"
    )
    parser.add_argument("--embedding")
    parser.add_argument("--size", type=int)
    parser.add_argument("--most", type=int, help="test images")
    arguments = parser.parse_args()
    train = read_set(f"{arguments.data_set}:train", vars(arguments))
    test = read_set(f"{arguments.data_set}:test", vars(arguments), like=train)
    test = test.take(np.random.default_rng(0).permutation(len(test))[: arguments.most])
    start = time.perf_counter()
    check = ValidityCheck.fit(train, embedding=arguments.embedding)
    print(f"{train.edition}: fitted or read from the cache in {time.perf_counter() - start:.1f} s")
    print(check.calibration, *check.notes(test, has_seeds=False), sep="\n")

    rng, pixels, classes = np.random.default_rng(0), test.images.astype(np.float32), test.labels.max() + 1
    cases = {"clean": pixels}
    cases |= {f"noise, σ = {sigma}": pixels + rng.normal(0, sigma, pixels.shape) for sigma in (20, 128)}
    width = round(pixels.shape[1] / 7.5)
    cases[f"smeared, σ = {width} px"] = gaussian_filter(pixels, (0, width, width, 0))
    for name, changed in cases.items():
        report(name, check(ImageSet(changed.round().clip(0, 255).astype(np.uint8), test.labels)).passed)
    others = (test.labels + rng.integers(1, classes, len(test))) % classes
    report("another label", check(ImageSet(test.images, others)).passed)

    seeds = test.take(rng.permutation(len(test))[: PER_SETTING // (8 if arguments.embedding else 1)])
    print("Passed at severity 1 to 5, with seeds:")
    for name in corruption_names():
        variants = (ImageSet(corrupt(seeds.images, name, severity), seeds.labels) for severity in range(1, 6))
        print(f"  {name:15}", *(f"{check(each, seeds.images).valid.mean():4.0%}" for each in variants))

    if arguments.judged:
        judged = np.load(arguments.judged)
        valid = check(ImageSet(judged["images"], judged["labels"])).passed
        agree = judged["answers"] == judged["labels"][:, None]
        for name, rows in {"both people": agree.all(axis=1), "neither": ~agree.any(axis=1)}.items():
            report(f"{name} saw the label", valid[rows])
            report("  the published validator", judged["selforacle_valid"][rows])


if __name__ == "__main__":
    main()

"""Images per second of each corruption at 32 px on one core, beside albumentations' own fog.

python benchmarks/corruptions.py --images gtsrb:test [--sheet sheet.png]
"""

import argparse
from functools import partial

import cv2
import numpy as np
from PIL import Image
from timing import best_times

from adequacy.corner_cases import corrupt, corruption_names
from adequacy.corner_cases.transforms import A
from adequacy.data import load_set

COUNT = 500


def contact_sheet(images: np.ndarray) -> Image.Image:
    """A row per corruption: four images from dark to light, each followed by its five severities."""
    by_light = np.argsort(images.mean(axis=(1, 2, 3)))
    chosen = images[by_light[[int(share * len(images)) for share in (0.02, 0.2, 0.5, 0.9)]]]
    rows = []
    for name in corruption_names():
        steps = np.stack([chosen, *(corrupt(chosen, name, severity) for severity in range(1, 6))], axis=1)
        rows.append(np.hstack(list(steps.reshape(-1, *images.shape[1:]))))
    return Image.fromarray(np.vstack(rows).squeeze())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", default="digits:train")
    parser.add_argument("--sheet", help="also save a contact sheet as this file")
    arguments = parser.parse_args()
    images = load_set(arguments.images).images
    if arguments.sheet:
        contact_sheet(images).save(arguments.sheet)

    cv2.setNumThreads(1)
    small = np.stack(
        [np.asarray(Image.fromarray(x.squeeze()).convert("RGB").resize((32, 32))) for x in images[:COUNT]]
    )
    jobs = {name: partial(corrupt, small, name, 5) for name in corruption_names()}
    jobs["RandomFog"] = partial(corrupt, small, A.RandomFog(), 5)
    seconds = dict(zip(jobs, best_times(*jobs.values()), strict=True))
    for name, taken in seconds.items():
        print(
            f"{name:15} {len(small) / taken:7,.0f} images/s  {seconds['RandomFog'] / taken:5.1f}× RandomFog"
        )


if __name__ == "__main__":
    main()

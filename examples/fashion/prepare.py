"""Write part of Fashion-MNIST (Zalando) as class folders beside this file, in place of your own images."""

from pathlib import Path

from PIL import Image

from adequacy.data import load_set

for split, count in (("train", 6000), ("test", 2000)):
    images = load_set(f"fashion-mnist:{split}")
    for row in range(count):
        folder = (
            Path(__file__).parent
            / "images"
            / split
            / images.class_name(images.labels[row]).replace("/", " or ")
        )
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(images.images[row, ..., 0]).save(folder / f"{row}.png")

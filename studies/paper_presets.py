"""Studies that follow the LSCD paper's authors.

The settings are those of github.com/tum-i4/latent_space_class_dispersion: `mutagen/configs`, `models`, and
`mutagen/2_prepare_mix_dataset.py`.
"""

from dataclasses import replace
from functools import partial

from ..models.networks import convnet, paper_convnet, paper_lenet5
from ..models.recipe import Recipe
from .settings import StudySettings

SHARES = (0.25, 0.75, 0.9)
RECIPE = Recipe(epochs=15, batch_size=1024, learning_rate=0.001, constant=True)
SHORT_EPOCHS = {"gtsrb": 12}  # the other sets get 4
TEST_SIZES = {"mnist": 10_000, "gtsrb": 12_630, "cifar10": 10_000, "svhn": 26_032}
SIGNS = (2, 4, 6, 11, 20, 22, 28, 12, 13, 14, 15, 30, 40)
# Each layer's place from the end, with the factors on its units.
LENET_SIZES = {
    -5: (40 / 6, 50 / 6),
    -4: (10 / 16, 20 / 16),
    -3: (100 / 120, 250 / 120),
    -2: (60 / 84, 150 / 84),
}
CONVNET_SIZES = {-5: (0.5, 2), -4: (100 / 150, 250 / 150), -2: (250 / 350, 450 / 350)}


def paper_preset(data: str, full: bool) -> StudySettings:
    is_mnist, classes = data == "mnist", 43 if data == "gtsrb" else 10
    brief = replace(RECIPE, epochs=SHORT_EPOCHS.get(data, 4), batch_size=128)
    short = partial(convnet, classes, standardise=True), brief
    long = partial(paper_convnet, classes), replace(RECIPE, epochs=50)
    network, recipe = (paper_lenet5, RECIPE) if is_mnist else long if full else short
    sizes = LENET_SIZES if is_mnist else CONVNET_SIZES
    mutants = (
        *(f"batch_size={factor}" for factor in (1 / 16, 2, 4)),
        *(f"learning_rate={factor}" for factor in (0.01 if is_mnist else 0.1, 10, 1000, 1e-9)),
        *("zero_gradients=never", "optimiser=adagrad", "dropout=0.25", "dropout=0.8"),
        *(
            f"{name}={share}"
            for name in ("noisy_share", "overlap_classes", "delete_data")
            for share in SHARES
        ),
        *(f"relabel_class={c}:{s}" for c in (SIGNS if classes == 43 else range(10)) for s in (0.25, 0.6)),
        *(f"activation={name}" for name in ("tanh", "logsigmoid", "sigmoid")),
        *(f"unbias_layer={place}" for place in (-5, -3 if is_mnist else -2, -1)),
        *(f"resize_layer={place}:{factor:.3g}" for place, factors in sizes.items() for factor in factors),
    )
    return StudySettings(
        name=f"paper-{data}" + "-full" * full,
        train=f"{data}:train",
        test=f"{data}:test",
        network=network,
        recipe=recipe,
        mutants=mutants,
        instances=1,
        originals=2,
        corner_cases=TEST_SIZES[data],
        corruptions=(),
        paper_only=True,
    )

import numpy as np
import pandas as pd
import pytest

from adequacy.studies.drawing import Drawer, _without_replacement


def pool(clean):
    """Every second source has a fogged and a blurred variant."""
    sources = np.r_[np.arange(clean), np.arange(0, clean, 2), np.arange(0, clean, 2)]
    corruption = np.repeat(["none", "fog", "blur"], [clean, clean // 2, clean // 2])
    part = np.where(corruption == "none", "clean", "corrupted")
    manifest = pd.DataFrame({"part": part, "source": sources, "corruption": corruption, "severity": 2})
    return manifest, sources // 2 % 10


def draw(clean, scope, sources=None):
    manifest, labels = pool(clean)
    sources = np.arange(clean) if sources is None else sources
    return Drawer(manifest, labels).draw(sources, scope, 400, np.random.default_rng(0)), manifest, labels


def test_the_four_kinds_follow_the_recipe():
    sets, manifest, labels = draw(10_000, "fixed_size")
    assert {len(np.unique(rows)) for rows in sets} == {500}
    corrupted = np.array([(rows >= 10_000).mean() for rows in sets]).reshape(-1, 4)
    assert corrupted.mean(0) == pytest.approx([0, 0.8 / 3, 0, 0.8 / 3], abs=0.06)
    assert max(manifest["corruption"][rows].nunique() for rows in sets) == 2
    largest_class = np.array([np.bincount(labels[rows]).max() / 500 for rows in sets]).reshape(-1, 4).mean(0)
    assert largest_class[:2].max() < 0.14 < 0.22 < largest_class[2:].min()


@pytest.mark.parametrize(("clean", "least", "most"), [(12_000, 100, 3000), (1000, 10, 300)])
def test_sizes_are_log_uniform_and_shrink_with_the_pool(clean, least, most):
    sizes = np.array([len(rows) for rows in draw(clean, "all_sizes")[0]])
    assert least <= sizes.min() < sizes.max() <= most
    assert np.median(sizes) == pytest.approx(np.sqrt(least * most), rel=0.2)


def test_a_half_of_the_sources_keeps_its_variants_to_itself():
    sets, manifest, _ = draw(1000, "fixed_size", np.arange(500))
    assert manifest["source"][np.concatenate(sets)].max() < 500


def test_weighted_draws_have_the_right_chances():
    rng = np.random.default_rng(0)
    drawn = [_without_replacement(np.array([1.0, 1, 2]), 2, rng) for _ in range(4000)]
    assert np.mean([2 in rows for rows in drawn]) == pytest.approx(1 / 2 + 1 / 2 * 2 / 3, abs=0.02)


def test_easy_hard_and_repetitive_sets():
    manifest, labels = pool(10_000)
    drawer = Drawer(manifest, labels, confidences=np.linspace(0, 1, 10_000))
    sets = drawer.draw(np.arange(10_000), "all_kinds", 140, np.random.default_rng(0))
    kinds = {kind: sets[place::7] for place, kind in enumerate(drawer.kinds("all_kinds"))}
    means = [np.mean([rows.mean() for rows in kinds[kind]]) / 10_000 for kind in ("hard", "clean", "easy")]
    assert means == pytest.approx([0.2, 0.5, 0.8], abs=0.06)
    assert max(len(np.unique(rows)) / len(rows) for rows in kinds["repetitive"]) < 0.6

import numpy as np
import pytest
from PIL import Image

from adequacy.assessment import assess
from adequacy.corner_cases import corrupt
from adequacy.data import ImageSet
from adequacy.studies import load_study


def messages(result, place=0):
    return {warning.code: warning.message for warning in result.sets[place].warnings}


@pytest.fixture(scope="module")
def compared(digits, digits_model):
    train, test = digits
    foggy = test.images.copy()
    foggy[::4] = corrupt(foggy[::4], "fog", 3, seed=5)
    sets = {
        "even": test.take(slice(0, None, 2)),
        "odd": test.take(slice(1, None, 2)),
        "low digits": test.take(np.flatnonzero(test.labels < 3)[:60]),
        "foggy": ImageSet(foggy, test.labels),
    }
    named = [ImageSet(each.images, each.labels, name=name) for name, each in sets.items()]
    return assess(
        digits_model,
        train,
        named,
        proxies=["forecast_detection", "forecast_classes", "forecast_disagreement"],
    )


def test_a_real_difference_is_told_from_noise(compared):
    rows = compared.comparisons.query("proxy == 'forecast_detection'")
    beyond = {frozenset((row.higher, row.lower)): row.beyond_noise for row in rows.itertuples()}
    assert not beyond[frozenset(("even", "odd"))]
    assert beyond[frozenset(("even", "low digits"))]
    assert any("is better than low digits" in line for line in compared.verdict)


def test_a_harmful_corruption_is_missed_only_where_it_is_absent(compared):
    fog = compared.corruptions.query("corruption == 'fog'").set_index("set")
    assert fog["fragile"].all()
    assert fog["lacking"].tolist() == [True, True, True, False]
    assert not compared.corruptions.query("corruption == 'jpeg'")["fragile"].any()


def test_trust_comes_from_the_recordings(compared):
    points = load_study("gtsrb").results["points"].query("scope == 'fixed_size'")
    expected = points["forecast_classes"].corr(points["classes"], method="spearman")
    assert compared.trust["forecast_classes"]["gtsrb"]["classes"] == pytest.approx(expected, abs=1e-4)


def test_ten_right_inputs_are_too_few(digits, digits_model):
    train = digits[0]
    result = assess(
        digits_model,
        train,
        train.take(np.flatnonzero(train.labels == 0)[:10]),
        proxies="size",
        corruptions=False,
    )
    assert "0 has 10 (accuracy 0.72 to 1.00) and needs 25 more" in messages(result)["thin"]


def test_wrong_labels_are_suspected_and_right_ones_are_not(digits, digits_model):
    train, test = digits
    wrong = np.arange(len(test)) % 10 == 0
    spoilt = ImageSet(test.images, (test.labels + wrong) % 10, name="spoilt")
    result = assess(digits_model, train, [test, spoilt], proxies=["lscd"], corruptions=False)
    assert "wrong_labels" not in messages(result, 0)
    assert "inflate lscd" in messages(result, 1)["wrong_labels"]
    suspects = result.per_input.query("set == 'spoilt'")["suspect_label"].to_numpy()
    assert suspects[wrong].mean() > 0.5
    assert suspects[~wrong].mean() < 0.005


def test_a_folder_of_loose_images_is_a_pool(digits, digits_model, tmp_path):
    train, test = digits
    for row in range(40, 80):
        Image.fromarray(test.images[row, ..., 0]).save(tmp_path / f"{row}.png")
    result = assess(
        digits_model, train, test.take(slice(9)), pool=tmp_path, add=5, proxies="size", corruptions=False
    )
    assert result.additions["label"].isna().all()
    rows = [int(path.removesuffix(".png")) for path in result.additions["path"]]
    assert (result.additions["predicted"].astype(int) == test.labels[rows]).mean() >= 0.6


def test_a_notebook_shows_names_as_text(digits, digits_model):
    names = ["<script>", *"123456789"]
    train, test = (ImageSet(each.images, each.labels, class_names=names) for each in digits)
    html = assess(
        digits_model, train, test.take(test.labels > 0), proxies="lscd", corruptions=False
    )._repr_html_()
    assert "<script>" not in html
    assert "&lt;script&gt;" in html
    assert "<table" in html

import numpy as np
import pytest

from adequacy.data import InputError

GATE = {"baseline": "baseline.json", "compare": {"columns": ["site"]}}


@pytest.fixture
def borderline(project):
    """Makes the model lose the first `count` images of class 2, and no other."""
    project.save_images()
    images, rows = project.images.copy(), np.flatnonzero(project.labels == 2)
    images[rows] = np.stack([np.full(40, 100), np.zeros(40), 102 + 2 * np.arange(40)], 1)[:, None, None]
    arrays = dict(np.load(project.folder / "test.npz"))
    np.savez(project.folder / "test.npz", **arrays | {"images": images})
    assert project.failures(save=True, **GATE) == {}
    return lambda count: project.save_weights(np.diag(np.float32([12 * (1.01 + count / 50), 12, 12])))


def test_a_small_loss_passes_where_a_fixed_limit_fails(project, borderline):
    borderline(2)
    assert list(project.failures(slices={"max_drop": 0.03}, **GATE)) == ["accuracy by class"]
    check = project.run(**GATE)["compare"]
    assert "could have been missed" in check.message and "breaks 2 inputs" in check.message


def test_a_real_loss_fails_and_is_placed(project, borderline):
    borderline(18)
    check = project.run(**GATE)["compare"]
    worse = {row["group"]: row["now"] for row in check.rows if row["verdict"] == "worse"}
    assert not check.passed
    assert worse == pytest.approx({"total": 102 / 120, "class 2": 22 / 40, "site = north": 42 / 60})


def test_a_set_that_cannot_see_the_stated_loss_fails(project, borderline):
    failures = project.failures(**GATE | {"compare": {"max_smallest_drop": 0.001}})
    assert "could miss a loss of 0.1 points" in failures["compare"]


def test_it_needs_a_baseline_and_its_columns(project):
    assert project.run(**GATE)["compare"].blocked and not project.result.passed
    with pytest.raises(InputError, match="needs the key baseline"):
        project.run(compare={})
    with pytest.raises(InputError, match="no metadata column 'patient'"):
        project.run(**GATE | {"compare": {"groups": "patient"}})

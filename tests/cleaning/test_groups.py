"""Which rows count as one group when nobody names a column."""

import numpy as np
import pandas as pd
import pytest

from adequacy.cleaning.groups import choose_groups

rng = np.random.default_rng(0)
PATIENTS, LABELS = np.arange(1200) // 12, rng.integers(30, size=1200)
CLUSTERED = rng.random(1200) < rng.beta(0.5, 3, 100)[PATIENTS]


@pytest.mark.parametrize(
    ("title", "column", "wrong", "groups"),
    [
        ("patient_id", PATIENTS, CLUSTERED, 100),
        ("who", np.char.add("p", PATIENTS.astype(str)), CLUSTERED, 100),
        ("patient_id", PATIENTS, rng.permutation(CLUSTERED), None),
        ("age", PATIENTS, CLUSTERED, None),
        ("site_id", PATIENTS % 6, PATIENTS % 6 == 0, None),
        ("category_id", LABELS + 7, LABELS < 3, None),
        ("path", np.char.add(PATIENTS.astype(str), ".png"), rng.permutation(CLUSTERED), 100),
    ],
)
def test_shared_inputs_and_keys_that_cluster(title, column, wrong, groups):
    found = choose_groups(pd.DataFrame({title: column}), None, wrong, [LABELS])
    assert (None if found.numbers is None else len(set(found.numbers))) == groups
    assert groups is None or repr(title) in found.note


def test_a_copy_joins_two_patients_and_a_gap_joins_nobody():
    first = np.arange(1200)
    first[12] = 0
    table = pd.DataFrame({"patient": np.where(PATIENTS == 99, np.nan, PATIENTS)})
    assert choose_groups(table, None, CLUSTERED, first_copies=first).numbers.max() + 1 == 98 + 12


def test_the_option_overrules():
    table = pd.DataFrame({"patient": PATIENTS, "ward": PATIENTS // 10})
    assert choose_groups(table, "", CLUSTERED).numbers is None
    assert choose_groups(table, "ward", CLUSTERED).numbers.max() == 9

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from adequacy.data.copies import fingerprints, first_matches

shades = st.lists(st.integers(0, 4), max_size=12)


def with_last_pixels(values):
    pixels = np.zeros((len(values), 2, 3), np.uint8)
    pixels[:, -1, -1] = values
    return fingerprints(pixels)


@given(shades, shades)
def test_against_a_list_search(ours, theirs):
    images = with_last_pixels(ours)
    within = [ours.index(value) if value in ours[:row] else -1 for row, value in enumerate(ours)]
    among = [theirs.index(value) if value in theirs else -1 for value in ours]
    assert first_matches(images).tolist() == within
    assert first_matches(images, with_last_pixels(theirs)).tolist() == among


def test_the_same_bytes_in_another_shape_are_no_copy():
    assert first_matches(
        *(fingerprints(np.zeros(shape, np.uint8)) for shape in [(1, 2, 3), (1, 3, 2)])
    ).tolist() == [-1]

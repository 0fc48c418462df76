import hashlib

import numpy as np

from adequacy.data.hashing import digest


def test_worked_by_hand():
    expected = hashlib.sha256(b'|u1(2,)\x01\x02[{"a": 1, "b": 2}]').hexdigest()[:32]
    assert digest(np.array([1, 2], np.uint8), {"b": 2, "a": 1}) == expected


def test_shape_type_and_boundaries_count_and_memory_layout_does_not():
    table = np.arange(6).reshape(2, 3)
    assert digest(table) == digest(np.asfortranarray(table))
    assert len({digest(table), digest(table.reshape(3, 2)), digest(table.view(np.uint64))}) == 3
    assert digest(1, 23) != digest(12, 3)

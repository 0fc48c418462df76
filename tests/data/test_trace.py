import numpy as np
import pytest
import torch

from adequacy.data import InputError, Trace
from adequacy.data.traced_sets import TracedSet, load_trace, save_trace

LOGITS = [[2.0, 1.0], [0.0, 3.0], [5.0, 4.0]]


def test_tensors_become_arrays_and_take_keeps_rows_together():
    logits = torch.tensor(LOGITS, dtype=torch.bfloat16, requires_grad=True)
    trace = Trace(logits, torch.tensor([0, 1, 1]), neurons={"fc": [[1], [2], [3]]}).take([2, 1])
    assert (trace.predictions.tolist(), trace.labels.tolist()) == ([0, 1], [1, 1])
    assert trace.neurons["fc"].tolist() == [[3], [2]]
    assert trace.latent is trace.logits
    assert trace.logits.dtype == np.float32


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((LOGITS, [0, 1, 7]), "no output for label 7"),
        (([[1.0]], [0]), "single logit"),
        ((LOGITS, [0, 1, 1], np.zeros((2, 4))), "latent has 2 rows"),
    ],
)
def test_bad_tables_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Trace(*arguments)


def test_the_served_answer_is_judged_and_is_saved(tmp_path):
    trace = Trace(np.log([[0.75, 0.25], [0.9, 0.1]]), [1, 0], predictions=[1, 0])
    save_trace(TracedSet.of(trace, "tuned"), tmp_path / "trace.npz")
    for each in (trace, load_trace(tmp_path / "trace.npz", "tuned").trace):
        assert each.take([1, 0]).predictions.tolist() == [0, 1]
        assert each.confidences == pytest.approx([0.25, 0.9])

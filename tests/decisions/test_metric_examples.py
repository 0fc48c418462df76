import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from sklearn.metrics import average_precision_score, root_mean_squared_error

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def test_a_rare_class():
    ran = runpy.run_path(str(EXAMPLES / "rare_class.py"))
    assert (ran["found"].verdict, ran["found"].noise_source) == ("worse", "measured")
    assert ran["found"].total.old == pytest.approx(average_precision_score(ran["test_y"], ran["scores"](0)))


def test_a_regression():
    ran = runpy.run_path(str(EXAMPLES / "regression.py"))
    assert (ran["found"].verdict, len(ran["found"].slices)) == ("worse", 5)
    assert ran["found"].total.new == pytest.approx(root_mean_squared_error(ran["test_y"], ran["new"]))


def test_two_language_models(tmp_path, monkeypatch):
    """The old model guesses evenly among four words, and the new one is confidently random."""
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: n for n, word in enumerate("abcd")}, "a"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    torch.manual_seed(0)
    for name, spread in (("old", 1e-6), ("new", 1.0)):
        config = transformers.GPT2Config(
            vocab_size=4, n_embd=8, n_layer=1, n_head=1, initializer_range=spread
        )
        transformers.GPT2LMHeadModel(config).save_pretrained(tmp_path / name)
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(tmp_path / "old")
    rng = np.random.default_rng(0)
    (tmp_path / "texts").write_text("\n".join(" ".join(rng.choice(list("abcd"), n % 9)) for n in range(40)))
    monkeypatch.setattr(sys, "argv", ["", *(str(tmp_path / name) for name in ("old", "new", "texts"))])
    found = runpy.run_path(str(EXAMPLES / "language_models.py"))["found"]
    assert (found.verdict, found.total.old) == ("worse", pytest.approx(np.log(4), rel=1e-3))

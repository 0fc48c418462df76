import argparse
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file, save_model

from adequacy.data import InputError
from adequacy.models import Tracer, load_model

SOURCE = """
from torch import nn
from widths_of_the_net import WIDTH

def build():
    return nn.Sequential(nn.Linear(WIDTH, 2))

def tied():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    model[1].weight = model[0].weight
    return model

def number():
    return 3
"""
STATE = {"0.weight": torch.arange(6.0).view(2, 3), "0.bias": torch.ones(2)}


@pytest.fixture
def net(tmp_path):
    (tmp_path / "widths_of_the_net.py").write_text("WIDTH = 3")
    (tmp_path / "net.py").write_text(SOURCE)
    return f"{tmp_path}/net.py"


@pytest.mark.parametrize("prefix", ["", "module.", "_orig_mod.", "_orig_mod.module."])
@pytest.mark.parametrize("saved_as", ["safetensors", "plain", "nested"])
def test_checkpoints_load_however_they_were_wrapped(net, tmp_path, prefix, saved_as):
    state, path = {prefix + name: value for name, value in STATE.items()}, tmp_path / f"w.{saved_as}"
    if saved_as == "safetensors":
        save_file(state, path)
    else:
        torch.save({"epoch": 3, "state_dict": state} if saved_as == "nested" else state, path)
    assert load_model(f"{net}:build", path)(torch.ones(3)).tolist() == [4, 13]


def test_tied_weights_load_from_one_copy(net, tmp_path):
    model = load_model(f"{net}:tied")
    save_model(model, tmp_path / "w.safetensors")
    assert torch.equal(load_model(f"{net}:tied", tmp_path / "w.safetensors")[1].weight, model[0].weight)


def test_a_missing_key_is_named(net, tmp_path):
    save_file({"0.weight": STATE["0.weight"]}, tmp_path / "w.safetensors")
    with pytest.raises(InputError, match=r"Missing key.*0\.bias"):
        load_model(f"{net}:build", tmp_path / "w.safetensors")


def test_pickled_objects_are_never_loaded(net, tmp_path):
    class LeavesAMark:
        def __reduce__(self):
            return open, (str(tmp_path / "mark"), "w")

    torch.save(STATE | {"extra": LeavesAMark()}, tmp_path / "w.pt")
    with pytest.raises(InputError, match="export it again"):
        load_model(f"{net}:build", tmp_path / "w.pt")
    assert not (tmp_path / "mark").exists()


@pytest.mark.parametrize("name", ["w.pt", "w.safetensors"])
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 cut short", b"hello"])
def test_other_files_are_named(net, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        load_model(f"{net}:build", tmp_path / name)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("{}", "Expected file.py:name"),
        ("{}:bild", "no function or class named bild"),
        ("{}:number", "returned a int"),
        ("absent.py:build", "no file absent.py"),
        ("absent_module:build", "ModuleNotFoundError"),
        ("torch.nn:Linear", "with no arguments raised TypeError"),
    ],
)
def test_a_wrong_model_name_is_explained(net, spec, message):
    with pytest.raises(InputError, match=message):
        load_model(spec.format(net))


OTHER = {name: -value for name, value in STATE.items()}
SETTINGS = {"args": argparse.Namespace(out=Path("runs")), "best": np.float64(0.9), "curve": np.arange(3)}


def under(prefix, state=STATE):
    return {prefix + name: value for name, value in state.items()}


@pytest.mark.parametrize(
    "content",
    [
        {"state_dict": under("model.") | {"loss.weight": torch.ones(2)}, "optimizer_states": [{}]},
        {"net": STATE, "optimiser": {"state": {0: {"exp_avg": torch.ones(2)}}}, **SETTINGS},
        under("module.") | {"n_averaged": torch.tensor(3)},
        {"model_ema": under("module.", OTHER), "model": STATE},
    ],
)
def test_checkpoints_as_trainers_write_them(net, tmp_path, content):
    torch.save(content, tmp_path / "w.ckpt")
    assert load_model(f"{net}:build", tmp_path / "w.ckpt")(torch.ones(3)).tolist() == [4, 13]


def test_a_choice_of_weights_is_told_and_can_be_changed(net, tmp_path):
    torch.save({"state_dict": STATE, "state_dict_ema": OTHER}, path := tmp_path / "w.pt")
    assert f"--weights {path}:state_dict_ema" in Tracer(load_model(f"{net}:build", path)).notes[0]
    assert load_model(f"{net}:build", f"{path}:state_dict_ema")(torch.ones(3)).tolist() == [-4, -13]
    torch.save(under("student.") | under("teacher.", OTHER), path)
    with pytest.raises(InputError, match="under 'student', 'teacher'"):
        load_model(f"{net}:build", path)


def test_a_layer_that_the_model_lacks_is_named(net, tmp_path):
    torch.save(under("model.", STATE | {"1.weight": torch.ones(2)}), tmp_path / "w.pt")
    with pytest.raises(InputError, match=r"Unexpected key.*1\.weight"):
        load_model(f"{net}:build", tmp_path / "w.pt")


def test_shards_load_from_their_index_or_folder(net, tmp_path):
    for name, value in STATE.items():
        save_file({name: value}, tmp_path / f"{name}.safetensors")
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": {name: f"{name}.safetensors" for name in STATE}}))
    for weights in (index, tmp_path):
        assert load_model(f"{net}:build", weights)(torch.ones(3)).tolist() == [4, 13]

import pytest
import torch

from adequacy.data.errors import DamagedFileError, InputError
from adequacy.data.tensor_files import TensorFormat

FORMAT = TensorFormat("example", 1)


def test_tied_strided_and_scalar_tensors_come_back(tmp_path):
    weight = torch.arange(6.0).reshape(2, 3)
    tensors = {"a": weight, "tied": weight.T, "step": torch.tensor(3), "half": weight.bfloat16()}
    (tmp_path / "f").write_bytes(FORMAT.encode(tensors, {"seed": 1}))
    loaded, info = FORMAT.read(tmp_path / "f")
    torch.testing.assert_close(loaded, tensors, rtol=0, atol=0)
    assert info == {"seed": 1}


@pytest.mark.parametrize("ending", [b"", b"\0"], ids=["cut", "changed"])
def test_damage_is_noticed(tmp_path, ending):
    (tmp_path / "f").write_bytes(FORMAT.encode({"a": torch.ones(4)}, {})[:-1] + ending)
    with pytest.raises(DamagedFileError):
        FORMAT.read(tmp_path / "f")


@pytest.mark.parametrize(("name", "version", "message"), [("example", 2, "Upgrade"), ("other", 1, "is not")])
def test_other_formats_and_later_versions_are_refused(tmp_path, name, version, message):
    (tmp_path / "f").write_bytes(TensorFormat(name, version).encode({"a": torch.ones(1)}, {}))
    with pytest.raises(InputError, match=message):
        FORMAT.read(tmp_path / "f")

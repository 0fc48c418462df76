"""python examples/gate/tabular/prepare.py DIR

Trains small lending models on made-up applicants, and writes good.toml and bad.toml. The bad candidate has
learnt from a faulty export that rich applicants default.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn

from adequacy.gate import run_gate

INPUTS = ["income", "debt", "years_employed", "branch_code", "form_code"]


def applicants(count: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    columns = [rng.lognormal(3.9, 0.45, count), rng.gamma(3, 7, count), *rng.uniform(0, 20, (3, count))]
    rows = pd.DataFrame(dict(zip(INPUTS, columns, strict=True))).round(2)
    odds = 2.5 * np.log(rows.income / 45) - 0.1 * (rows.debt - 22) + 0.08 * (rows.years_employed - 10)
    label = np.where(odds + 0.6 * rng.logistic(size=count) > 0, "repays", "default")
    return rows.assign(sex=rng.choice(["female", "male"], count), label=label)


class Lender(nn.Module):
    def __init__(self, rows: torch.Tensor) -> None:
        super().__init__()
        self.mean, self.std = rows.mean(0), rows.std(0)
        self.layers = nn.Sequential(nn.Linear(len(INPUTS), 12), nn.ReLU(), nn.Linear(12, 1))

    def forward(self, *columns: torch.Tensor) -> torch.Tensor:
        return self.layers((torch.cat(columns, 1) - self.mean) / self.std)


def export(rows: pd.DataFrame, path: Path, seed: int, monotonic: bool = True) -> None:
    torch.manual_seed(seed)
    inputs, repays = (
        torch.tensor(rows[INPUTS].to_numpy("f")),
        torch.tensor((rows.label == "repays").to_numpy("f")),
    )
    model, columns = Lender(inputs), inputs.split(1, dim=1)
    first, _, last = model.layers
    optimiser = torch.optim.Adam(model.parameters(), 0.03, weight_decay=0.002)
    for _ in range(300):
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(model(*columns)[:, 0], repays).backward()
        optimiser.step()
        with torch.no_grad():
            first.weight[:, 3:] *= 0.5  # the codes say nothing
            if monotonic:  # every path from income to the score gets one sign
                first.weight[:, 0] *= first.weight[:, 0] * last.weight[0] > 0
    shapes = (({0: torch.export.Dim.DYNAMIC},) * len(INPUTS),)
    options = {"input_names": INPUTS, "output_names": ["logits"], "external_data": False, "verbose": False}
    torch.onnx.export(model.eval(), columns, path, dynamic_shapes=shapes, **options)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    train = applicants(4000, 0)
    applicants(2000, 1).to_csv(folder / "test.csv", index=False)
    faulty = train.assign(label=train.label.mask(train.income > 130, "default"))
    text = Path(__file__).with_name("gate.toml").read_text()
    for seed, (name, rows) in enumerate({"production": train, "good": train, "bad": faulty}.items()):
        export(rows, folder / f"{name}.onnx", seed, monotonic=name != "bad")
        (folder / f"{name}.toml").write_text(text.replace("candidate", name))
    if not run_gate(folder / "production.toml", save_baseline=True).passed:
        sys.exit(f"The production model failed its own gate. See: adequacy gate {folder / 'production.toml'}")
    print(f"Now run: adequacy gate {folder / 'good.toml'}")


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)

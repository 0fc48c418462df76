"""Certificates for a small network: an image keeps its class, or a score on a table keeps to a claim."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from ...data import InputError, InputSet
from ...models.devices import model_input
from ...models.forward import forward
from ...models.onnx_model import OnnxModel
from ...models.preprocessing import UNCHANGED
from ..inputs import label_of, require_inputs
from ..pipeline import Pipeline
from ..results import ROUNDING, Check
from ..settings import Forbidden, Monotonic, Settings
from ..trial import Trial
from ..verifier.boxes import Claim, prove
from ..verifier.certificates import certify
from ..verifier.graph import Graph, Unsupported, record
from ..verifier.onnx_functions import as_torch_function

STATUSES = ("certified", "falsified", "unknown")
FOR_TABLES = ("monotonic", "forbidden")

Claims = list[tuple[Check, Claim]]


class _Preprocessed(torch.nn.Module):
    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__()
        self.steps, self.network = pipeline.preprocessing.of_tensor, pipeline.network

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.network(self.steps(images))


def why_not_certifiable(trial: Trial) -> str | None:
    pipeline = trial.pipeline
    if trial.test.kind != "image":
        return f"a radius is for images, and these are {trial.test.kind}s"
    if pipeline.form == "onnx":
        return "bounds are propagated through a float PyTorch model, and this is an ONNX file"
    if pipeline.preprocessing.function or pipeline.preprocessing.transform:
        return "bounds cannot be propagated through preprocessing.function or an image processor"
    return "the model is stochastic" if pipeline.samples > 1 else None


def check_certificates(trial: Trial, counterexamples: dict[int, np.ndarray]) -> Iterator[Check]:
    """This also fills in the `counterexamples`, by row."""
    if not (settings := trial.settings.certificates):
        return
    claim = f"{settings.min_share:.0%} of the images provably keep their class within {settings.radius:g}."
    check, pipeline = Check("certificates", claim, settings.owner), trial.pipeline
    if reason := why_not_certifiable(trial):
        yield check.found(False, f"Cannot run: {reason}.")
        return
    if not trial.answers.usable:
        yield check.blocked_by("Some outputs are unusable.")
        return
    # At random, since the first images of class folders are all of one class.
    rows = np.sort(np.random.default_rng(pipeline.seed).permutation(len(trial.test))[: settings.inputs])
    results = certify(
        _Preprocessed(pipeline),
        model_input(torch.from_numpy(trial.test.inputs[rows])),
        torch.from_numpy(trial.answers.classes[rows]),
        settings.radius,
        seconds=settings.seconds,
        probabilities=pipeline.returns == "probabilities",
    )
    counts = {status: sum(each.status == status for each in results) for status in STATUSES}
    message = (
        f"At radius {settings.radius:g}, {', '.join(f'{count} {name}' for name, count in counts.items())}; "
        f"{settings.min_share:.0%} of the {len(rows)} images must be certified."
    )
    passed = counts["certified"] / len(rows) >= settings.min_share - ROUNDING
    if not passed and (reasons := [each.reason for each in results if each.status == "unknown"]):
        message += f" Most often unknown because: {max(reasons, key=reasons.count)}"
    table = []
    for row, each in zip(trial.sets.rows[rows].tolist(), results, strict=True):
        table.append({"image": row, "status": each.status, "reason": each.reason})
        if each.counterexample is not None:
            counterexamples[row] = each.counterexample.numpy()
    yield check.found(passed, message, table)


def read_claims(settings: Settings, pipeline: Pipeline, test: InputSet) -> Claims:
    return [
        (
            Check(f"{kind} {name}", _about(proof), proof.owner, proof.version),
            _claim(f"{kind}.{name}", proof, pipeline, test),
        )
        for kind in FOR_TABLES
        for name, proof in getattr(settings, kind).items()
    ]


def _about(proof: Monotonic | Forbidden) -> str:
    ranges = [f"{name} from {min(ends):g} to {max(ends):g}" for name, ends in proof.box.items()]
    box = " and ".join([*ranges, f"{'other ' if ranges else ''}columns within the test set's range"])
    if isinstance(proof, Monotonic):
        holds = f"never {'falls' if proof.direction == 'increasing' else 'rises'} as {proof.column} rises"
    else:
        holds = f"is never above {proof.above:g}" if proof.above else f"is never below {proof.below:g}"
    return f"The score for {proof.of_class} {holds}, for {box}."


def _claim(key: str, proof: Monotonic | Forbidden, pipeline: Pipeline, test: InputSet) -> Claim:
    if test.kind != "row":
        raise InputError(f"{key} is for a table, and {test.name} holds {test.kind}s.")
    by_name = {each.name: each.type for each in getattr(pipeline.network, "inputs", ())}
    names = list(pipeline.preprocessing.columns or (by_name if len(by_name) > 1 else test.inputs))
    named = [*proof.box, *([proof.column] if isinstance(proof, Monotonic) else [])]
    require_inputs(test, [*names, *named], key)
    if unread := [name for name in named if name not in names]:
        raise InputError(f"{key}: the model does not read the column {unread[0]!r}.")
    if words := list(test.inputs[names].select_dtypes(exclude=["number", "bool"])):
        raise InputError(f"{key}: a box has only columns of numbers, and {words[0]!r} is none.")
    ends = [
        sorted(proof.box.get(name) or (test.inputs[name].min(), test.inputs[name].max())) for name in names
    ]
    lower, upper = np.array(ends, float).T
    types = list(by_name.values()) or [""]  # one for each column, or one for all
    whole = np.broadcast_to(["int" in each for each in types], len(names))
    known = names, lower, upper, whole, label_of(proof.of_class, test, f"{key}.of_class")
    if isinstance(proof, Forbidden):
        sign = 1 if proof.above else -1
        return Claim(*known, sign, proof.seconds, limit=sign * (proof.above or proof.below or 0))
    if lower[column := names.index(proof.column)] == upper[column]:
        raise InputError(f"{key}: {proof.column} has only one value in the box, so this could not fail.")
    return Claim(*known, 1 if proof.direction == "increasing" else -1, proof.seconds, column)


def check_proof(check: Check, claim: Claim, pipeline: Pipeline, sha256: str) -> Check:
    def scores(rows: np.ndarray) -> np.ndarray:
        return pipeline.outputs(InputSet(pd.DataFrame(rows, columns=claim.names), None, "row")).scores

    proof = prove(claim, scores, _graph(pipeline, claim))
    rows = []
    if proof.rows is not None:
        found = scores(proof.rows)[:, claim.label]
        rows = pd.DataFrame(proof.rows, columns=claim.names).assign(**{"its score": found}).to_dict("records")
        message = f"Falsified: a row in the box scores {found[0]:.4g}."
        if claim.column is not None:
            low, high = proof.rows[:, claim.column]
            moves = f"As {claim.names[claim.column]} rises from {low:.6g} to {high:.6g}"
            message = f"Falsified: {moves}, the score goes from {found[0]:.4g} to {found[1]:.4g}."
    elif proof.status == "proven":
        message = f"Proven on the whole box, for the artifact {sha256[:12]}."
        if proof.rounding:
            message += f" Rounding to float32 can turn the score by at most {proof.rounding:.2g}."
    else:
        message = f"Unknown, which is no pass: {proof.reason}."
    table = [{"status": proof.status, **{str(k): v for k, v in row.items()}} for row in rows or [{}]]
    return check.found(proof.status == "proven", message, table)


def _graph(pipeline: Pipeline, claim: Claim) -> Graph | str:
    network, steps = pipeline.network, pipeline.preprocessing
    if pipeline.form in ("function", "estimator") or steps.function not in (None, UNCHANGED.function):
        return "bounds cannot be propagated through a function or an estimator"
    model = as_torch_function(network.path, network.output) if isinstance(network, OnnxModel) else network
    try:
        row = torch.tensor(claim.lower[None], dtype=torch.float32)
        graph = record(lambda values: forward(model, steps.of_tensor(values), 1), row)  # pyright: ignore
    except Unsupported as error:
        return str(error).rpartition("Unsupported: ")[2]
    if graph.gives_probabilities != (pipeline.returns == "probabilities"):
        return "probabilities must come from a final softmax or from one sigmoid, and logits from neither"
    return graph

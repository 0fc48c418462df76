"""The one list of metrics. A definition says how a metric is computed, and knows nothing about noise."""

import runpy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, cast

import numpy as np

from ..data.errors import InputError, describe

Needs = Literal["classes", "scores", "probabilities", "values", "own scores", "anything"]
Terms = tuple[np.ndarray, ...]


@dataclass(frozen=True, kw_only=True)
class Metric:
    """`needs` is the kind of answer that it takes, and `in_points` says that it is shown as a percentage.

    `classes` is "together" if it takes all classes at once. Otherwise it takes one class against the rest,
    and is "averaged" over the classes, or is that of the "positive" class where there is one.
    """

    name: str
    title: str
    needs: Needs
    classes: Literal["together", "positive", "averaged"] = "together"
    higher_is_better: bool = True
    in_points: bool = False

    @property
    def sign(self) -> int:
        """A difference times this is a gain."""
        return 1 if self.higher_is_better else -1

    @property
    def is_share(self) -> bool:
        """Whether its values lie between 0 and 1."""
        return self.in_points or self.needs == "scores"

    def value(self, value: float | None, digits: int = 1) -> str:
        """A value as text: "93.1%", or "0.4123"."""
        if value is None or np.isnan(value):
            return "undefined"
        return f"{value:.{digits}%}" if self.in_points else _rounded(value, 4)

    def amount(self, difference: float) -> str:
        """The size of a difference as text, to two digits: "0.35 points", or "0.012"."""
        if not self.in_points:
            return _rounded(abs(difference), 2)
        shown = _rounded(100 * abs(difference), 2)
        return f"{shown} point" if shown == "1" else f"{shown} points"

    def signed(self, difference: float, digits: int = 1) -> str:
        """A difference as text, in points if the metric is shown in them, and with no unit."""
        if np.isnan(difference):
            return "undefined"
        return f"{100 * difference:+.{digits}f}" if self.in_points else f"{float(f'{difference:.3g}'):+,g}"


def _rounded(number: float, digits: int) -> str:
    return f"{float(f'{number:.{digits}g}'):,g}"


@dataclass(frozen=True, kw_only=True)
class Summed(Metric):
    """A `formula` of the sums of some `terms`, which each input gets from its label and its answer."""

    terms: Callable[[np.ndarray, np.ndarray], Terms]
    formula: Callable[..., np.ndarray] = np.divide


@dataclass(frozen=True, kw_only=True)
class Ranked(Metric):
    """`linearised` gives the value and each input's contribution to it, from the labels and the scores."""

    linearised: Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray]]


@dataclass(frozen=True, kw_only=True)
class Function(Metric):
    """Any function of the labels and the answers."""

    function: Callable[[Any, Any], float]
    resamples: int = 200  # a standard deviation from this many is good to 5%


def _mean_of(term: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Callable[..., Terms]:
    return lambda labels, answers: (term(labels, answers), np.ones(len(labels), bool))


def _counts(true: np.ndarray, predicted: np.ndarray) -> Terms:
    return true & predicted, true, predicted


def _share(hits: np.ndarray, among: np.ndarray, others: np.ndarray) -> np.ndarray:
    """As in scikit-learn, a share of nothing is 0 if the class occurs at all, as a label or as an answer."""
    return np.where(among + others > 0, hits / np.maximum(among, 1), np.nan)


def _of_label(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return probabilities[..., np.arange(len(labels)), labels]


def _log_loss(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return -np.log(_of_label(labels, probabilities).clip(np.finfo(float).eps))


def _brier(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    squares = np.square(probabilities).sum(-1) - 2 * _of_label(labels, probabilities) + 1
    return squares / 2 if probabilities.shape[-1] == 2 else squares


def _squared_error(labels: np.ndarray, answers: np.ndarray) -> np.ndarray:
    return np.square(answers - labels)


def _ranks(true: np.ndarray, scores: np.ndarray) -> Terms:
    """Each input's rank, from the highest score down, and the positives and negatives that share each."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    return ranks, np.bincount(ranks, true), np.bincount(ranks, ~true)


def _roc_auc(true: np.ndarray, scores: np.ndarray) -> tuple[float, np.ndarray]:
    """The contributions are the placements of DeLong, DeLong and Clarke-Pearson (1988)."""
    ranks, positives, negatives = _ranks(true, scores)
    all_positives, all_negatives = positives.sum(), negatives.sum()
    beaten = 1 - (negatives.cumsum() - negatives / 2) / all_negatives
    beaten_by = (positives.cumsum() - positives / 2) / all_positives
    area = positives @ beaten / all_positives
    return area, np.where(
        true,
        (beaten - area)[ranks] / np.sqrt(all_positives * (all_positives - 1)),
        (beaten_by - area)[ranks] / np.sqrt(all_negatives * (all_negatives - 1)),
    )


def _average_precision(true: np.ndarray, scores: np.ndarray) -> tuple[float, np.ndarray]:
    """An input's contribution is the derivative by its weight. It moves every precision from its rank on."""
    ranks, positives, negatives = _ranks(true, scores)
    retrieved, all_positives = (positives + negatives).cumsum(), positives.sum()
    precisions = positives.cumsum() / retrieved
    average = positives @ precisions / all_positives
    diluted = (positives * precisions / retrieved)[::-1].cumsum()[::-1]
    raised = precisions - average + (positives / retrieved)[::-1].cumsum()[::-1]
    return average, (true * raised[ranks] - diluted[ranks]) / all_positives


def _recall_at(precision: float, true: np.ndarray, scores: np.ndarray) -> float:
    _, positives, negatives = _ranks(true, scores)
    hits = positives.cumsum()
    return hits[hits / (hits + negatives.cumsum()) >= precision].max(initial=0) / positives.sum()


_of_counts = partial(Summed, needs="classes", classes="positive", in_points=True, terms=_counts)
_of_scores = partial(Ranked, needs="scores", classes="positive")
_loss = partial(Summed, higher_is_better=False)
_F1 = _of_counts(name="f1", title="F1", formula=lambda hits, true, predicted: 2 * hits / (true + predicted))
_ALL = (
    Summed(name="accuracy", title="accuracy", needs="classes", in_points=True, terms=_mean_of(np.equal)),
    _of_counts(
        name="balanced_accuracy",
        title="balanced accuracy",
        classes="averaged",
        formula=lambda hits, true, predicted: hits / true,
    ),
    _F1,
    replace(_F1, name="macro_f1", title="macro F1", classes="averaged"),
    _of_counts(
        name="precision", title="precision", formula=lambda hits, true, said: _share(hits, said, true)
    ),
    _of_counts(name="recall", title="recall", formula=_share),
    _of_scores(name="roc_auc", title="ROC AUC", linearised=_roc_auc),
    _of_scores(name="average_precision", title="average precision", linearised=_average_precision),
    _loss(name="log_loss", title="log loss", needs="probabilities", terms=_mean_of(_log_loss)),
    _loss(name="brier", title="Brier score", needs="probabilities", terms=_mean_of(_brier)),
    _loss(name="mae", title="MAE", needs="values", terms=_mean_of(lambda true, said: np.abs(said - true))),
    _loss(name="mse", title="MSE", needs="values", terms=_mean_of(_squared_error)),
    _loss(
        name="rmse",
        title="RMSE",
        needs="values",
        terms=_mean_of(_squared_error),
        formula=lambda squares, count: np.sqrt(squares.clip(0) / count),
    ),
    # A score has no label, so its weight takes that place.
    Summed(name="score", title="mean score", needs="own scores", terms=lambda by, score: (by * score, by)),
)
METRICS: dict[str, Metric] = {metric.name: metric for metric in _ALL}
MetricChoice = str | Callable[[Any, Any], float] | Metric | None


def find_metric(choice: MetricChoice, lower_is_better: bool = False) -> Metric:
    """The metric of that name, or of that function or `FILE.py:NAME`. Without a choice, it is accuracy."""
    metric = choice if isinstance(choice, Metric) else _chosen("accuracy" if choice is None else choice)
    if lower_is_better and metric.higher_is_better:
        if metric.needs not in ("own scores", "anything"):
            raise InputError(f"A higher {metric.title} is better. Only a score or a function can be turned.")
        return replace(metric, higher_is_better=False)
    return metric


def _chosen(choice: str | Callable[[Any, Any], float]) -> Metric:
    if callable(choice):
        name = getattr(choice, "__name__", "").strip("<>") or "function"
        return Function(name=name, title=name, needs="anything", function=choice)
    if ".py:" in str(choice):
        path, _, name = choice.rpartition(":")
        try:
            function = runpy.run_path(path).get(name)
        except (Exception, SystemExit) as error:  # the user's code can raise anything
            raise InputError(f"The metric's file {path} could not be run: {describe(error)}") from error
        if not callable(function):
            raise InputError(f"{path} has no function {name!r}. A metric takes the labels and the answers.")
        return _chosen(cast(Callable[[Any, Any], float], function))
    name, _, stated = str(choice).strip().lower().replace("-", "_").partition("=")
    if name == "recall_at_precision":
        if not (stated.replace(".", "", 1).isdecimal() and 0 < float(stated) <= 1):
            raise InputError("State the precision as a share, as in recall_at_precision=0.9.")
        return Function(
            name=f"{name}={stated}",
            title=f"recall at a precision of {100 * float(stated):g}%",
            needs="scores",
            classes="positive",
            in_points=True,
            function=partial(_recall_at, float(stated)),
        )
    if name not in METRICS or stated:
        raise InputError(
            f"There is no metric {choice!r}. Choose from {', '.join(METRICS)}, recall_at_precision=0.9, "
            "or name a function as FILE.py:NAME."
        )
    return METRICS[name]

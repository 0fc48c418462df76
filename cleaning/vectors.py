"""Near copies among table rows, and among feature vectors."""

import numpy as np
import pandas as pd

from ..data.copies import telling_columns
from .matches import Matches, discoveries, isolation
from .neighbours import Classes, Projection, tiles, unit

WIDTH = 64  # principal components of the features that are compared
MOST_FEATURES = 1024
FARTHEST = 0.6  # of a copy's features, as a share of an ordinary neighbour's distance
ROW_NEIGHBOURS = 24
MOST_COLUMNS = 200
ONE_APART_BY_CHANCE = 0.006  # the share of Adult's test rows that differ from a training row in one column


def match_features(queries: np.ndarray, candidates: np.ndarray, classes: Classes) -> Matches:
    """A copy lies closer to its original than chance allows, given the crowd around it."""
    queries, candidates = (_narrowed(each) for each in (queries, candidates))
    if _is_table(candidates):
        return _match_records(pd.DataFrame(queries), pd.DataFrame(candidates), classes)
    projection = Projection(candidates, WIDTH, standardise=candidates.shape[1] <= WIDTH)
    own, theirs = projection(queries), projection(candidates)
    if candidates.shape[1] >= WIDTH // 4:  # a network's features grow with its confidence
        own, theirs = unit(own), unit(theirs)
    near = classes.nearest(own, theirs)
    ratios, chances = isolation(near.distances)
    found = discoveries(chances, near.rows[:, 0] >= 0) & (ratios <= FARTHEST)
    return Matches(near.rows[:, 0], found, ratios)


def match_rows(queries: pd.DataFrame, candidates: pd.DataFrame, classes: Classes) -> Matches:
    """Rows of measurements are compared as vectors, and all others value by value."""
    if all(pd.api.types.is_numeric_dtype(kind) for kind in (*queries.dtypes, *candidates.dtypes)):
        own, theirs = (each.to_numpy(float, na_value=np.nan) for each in (queries, candidates))
        return match_features(own, theirs, classes)
    return _match_records(queries, candidates, classes)


def _match_records(queries: pd.DataFrame, candidates: pd.DataFrame, classes: Classes) -> Matches:
    """As in record linkage, agreement on a rare value counts for much, and on a common one for little.

    Two rows are as far apart as the share of rows that would come as close in every column. So equal rows
    are no copies where they have only common values.
    """
    columns = list(candidates.columns[:MOST_COLUMNS])
    spans = [_spans(queries[name], candidates[name]) for name in columns]
    own, theirs = (np.stack(each, axis=-1) for each in zip(*spans, strict=True))
    near = classes.nearest(own.mean(axis=1), theirs.mean(axis=1), 2 * ROW_NEIGHBOURS)
    logs = np.full(near.rows.shape, np.inf, np.float32)
    for tile in tiles(len(own), near.rows.shape[1] * len(columns)):
        one, others = own[tile, None], theirs[near.rows[tile]]
        between = np.maximum(one[:, :, 1], others[:, :, 1]) - np.minimum(one[:, :, 0], others[:, :, 0])
        logs[tile] = np.where(near.rows[tile] >= 0, np.log(between).mean(axis=2), np.inf)
    order = np.argsort(logs, axis=1, kind="stable")[:, :ROW_NEIGHBOURS]
    ratios, chances = isolation(np.exp(np.take_along_axis(logs, order, axis=1)))
    partners = near.rows[np.arange(len(own)), order[:, 0]]
    equal = (own == theirs[partners]).all(axis=1) & (partners >= 0)[:, None]
    differences = (~equal).sum(axis=1)
    told = (equal & telling_columns(candidates[columns])).any(axis=1)
    usual = 1 if classes.within else (1 + candidates.duplicated(columns).sum()) / len(candidates)
    chances = np.where(differences == 0, np.minimum(chances, usual), chances)
    chances = np.where(told & (differences == 1), np.minimum(chances, ONE_APART_BY_CHANCE), chances)
    found = (told & (differences == 0)) | discoveries(chances, partners >= 0)
    return Matches(partners, found, ratios * (differences > 0))


def _spans(queries: pd.Series, candidates: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Where each value's run of equals starts and ends in the sorted column, as shares of its length."""
    values = pd.concat([queries, candidates], ignore_index=True)
    if not pd.api.types.is_numeric_dtype(values):
        values = pd.Series(pd.factorize(values.astype(str), sort=True)[0])
    starts, ends = (values.rank(method=method, na_option="bottom").to_numpy() for method in ("min", "max"))
    spans = (np.column_stack([starts - 1, ends]) / len(values)).astype(np.float32)
    return spans[: len(queries)], spans[len(queries) :]


def _narrowed(features: np.ndarray) -> np.ndarray:
    kept = features[:, :: -(-features.shape[1] // MOST_FEATURES)]
    return kept if np.isfinite(kept.sum()) else np.nan_to_num(kept, posinf=0, neginf=0)


def _is_table(features: np.ndarray) -> bool:
    """Whether the features are a table's own columns, in which values recur, and not a network's."""
    sample = np.sort(features[:: -(-len(features) // 1000)], axis=0)
    distinct = (sample[1:] != sample[:-1]).sum(axis=0)
    occupied = np.minimum((sample != 0).sum(axis=0), len(sample) - 1)  # a ReLU repeats its zero
    recurring = distinct[occupied > 0] < 0.5 * occupied[occupied > 0]
    return features.shape[1] <= MOST_COLUMNS and recurring.sum() > len(recurring) / 2

"""A table's columns, as a model that was fitted on named columns takes them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.classes import listing
from ..data.errors import InputError


def column_key(title: object) -> str:
    """Boosters and ONNX converters put underscores for spaces and punctuation, and exports change case."""
    return re.sub(r"[\W_]", "", str(title)).casefold()


def columns_by_name(rows: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The columns with these names, in this order and spelling."""
    titles = []
    for name in names:
        others = (title for title in rows if title not in names)
        alike = [name] if name in rows else [each for each in others if column_key(each) == column_key(name)]
        if len(alike) != 1 or alike[0] in titles:
            found = listing(alike if len(alike) > 1 else rows, 30)
            raise InputError(f"The model reads one column {name!r}, and the set has {found}.")
        titles += alike
    return rows[titles].set_axis(list(names), axis="columns")


def fitted_columns(estimator: Any) -> list[str] | None:
    """None if it was fitted on an array, whose columns LightGBM and CatBoost name by their places."""
    stored = getattr(estimator, "feature_names_in_", getattr(estimator, "feature_names_", ()))
    names = [str(name) for name in (() if stored is None else stored)]
    return None if all(name in (f"{i}", f"Column_{i}") for i, name in enumerate(names)) else names


def fitted_categories(estimator: Any) -> dict[str, list[Any]]:
    """The values that the encoders of an estimator know, by column."""
    return dict(_categories(estimator, None)) | booster_categories(estimator)


def booster_categories(estimator: Any) -> dict[str, list[Any]]:
    """The columns that LightGBM or XGBoost must get with the type `category`, which no text file keeps."""
    names = fitted_columns(estimator) or []
    booster = getattr(estimator, "booster_", None)
    if names and (known := getattr(booster, "pandas_categorical", None)):
        places = booster.params.get("categorical_column", ())  # pyright: ignore[reportOptionalMemberAccess]
        if len(places) == len(known):  # they differ where columns of numbers were declared categorical
            return {names[place]: values for place, values in zip(places, known, strict=True)}
    booster = estimator.get_booster() if names and hasattr(estimator, "get_booster") else None
    if booster is not None and hasattr(booster, "get_categories") and "c" in (booster.feature_types or ()):
        stored = booster.get_categories(export_to_arrow=True).to_arrow()
        return {name: values.to_pylist() for name, values in stored if values is not None}
    return {}


def spelled_as(column: Any, known: Iterable[Any]) -> Any:
    """Restore or remove the spaces around the cells, if only these keep all of them from being known."""
    spellings = {value.strip(): value for value in known if isinstance(value, str)}
    if not spellings or not pd.api.types.is_string_dtype(column.dropna()) or column.isin(known).any():
        return column
    return column.map(lambda cell: spellings.get(cell.strip(), cell), na_action="ignore")


def _categories(step: Any, names: list[str] | None) -> Iterator[tuple[str, list[Any]]]:
    """Only encoders that get the cells as they are count, so any step but an imputer ends the search."""
    names = fitted_columns(step) or names
    if isinstance(known := getattr(step, "categories_", None), list):
        if names and len(names) == len(known):
            yield from ((name, np.asarray(each).tolist()) for name, each in zip(names, known, strict=True))
    elif hasattr(step, "named_steps"):
        first = next((each for _, each in step.steps if not hasattr(each, "statistics_")), None)
        yield from _categories(first, names)
    else:
        inner = [getattr(step, name, None) for name in ("best_estimator_", "estimator_", "_preprocessor")]
        for group in ("named_transformers_", "named_estimators_"):
            inner += getattr(step, group, {}).values()
        for each in inner:
            if each is not None:
                yield from _categories(each, None)

"""Two searches over the same documents. Each returns the ten best ids for each question."""

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer


def search(questions: list[str], documents: pd.DataFrame, boost: float = 0) -> list[list[str]]:
    vectoriser = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4))
    index = vectoriser.fit_transform(documents["text"])
    scores = (vectoriser.transform(questions) @ index.T).toarray() + boost * np.linspace(1, 0, len(documents))
    ids = documents["id"].to_numpy(str)
    return [ids[np.lexsort((ids, -row.round(9)))[:10]].tolist() for row in scores]


def search_that_favours_the_first(questions: list[str], documents: pd.DataFrame) -> list[list[str]]:
    return search(questions, documents, boost=0.1)

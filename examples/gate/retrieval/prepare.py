"""python examples/gate/retrieval/prepare.py DIR

Writes a made-up help centre with its search, good.toml and bad.toml. The bad search favours the documents
that happen to come first, which its recall hardly shows.
"""

import shutil
import sys
from itertools import product
from pathlib import Path

import pandas as pd

from adequacy.gate import run_gate

PRODUCTS = ("card", "loan", "mortgage", "pension", "insurance", "overdraft", "subscription", "deposit")
ACTIONS = ("cancel", "renew", "freeze", "transfer", "upgrade", "activate")
ASKED = ("How do I {} my {}?", "Can I {} the {} online?", "I need to {} a {}", "Help me {} this {} please")


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    topics = list(product(PRODUCTS, ACTIONS))
    documents = {"card-renew-old": "To renew your card, open the app and choose renew."}
    documents |= {f"{p}-{a}": f"To {a} your {p}, open the app, and choose {a}." for p, a in topics}
    questions = [(form.format(a, p), f"{p}-{a}", p) for p, a in topics for form in ASKED]
    pairs = [(ASKED[0].format(a, p), f"What must I do to {a} my {p}?") for p, a in topics]
    pd.DataFrame(documents.items(), columns=["id", "text"]).to_csv(folder / "documents.csv", index=False)
    pd.DataFrame(questions, columns=["question", "relevant", "product"]).to_csv(
        folder / "questions.csv", index=False
    )
    pd.DataFrame(pairs, columns=["question", "paraphrase"]).to_csv(folder / "paraphrases.csv", index=False)
    shutil.copy(Path(__file__).with_name("serve.py"), folder)
    text = Path(__file__).with_name("gate.toml").read_text()
    (folder / "good.toml").write_text(text)
    (folder / "bad.toml").write_text(text.replace(":search", ":search_that_favours_the_first"))
    if not run_gate(folder / "good.toml", save_baseline=True).passed:
        sys.exit(f"The production search failed its own gate. See: adequacy gate {folder / 'good.toml'}")
    print(f"Now run: adequacy gate {folder / 'good.toml'}")


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)

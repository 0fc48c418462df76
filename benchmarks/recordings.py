"""Store finished studies as recordings, or score today's proxies against recordings, with no training.

python benchmarks/recordings.py adequacy-out/flowers adequacy-out/adult
python benchmarks/recordings.py mnist gtsrb

Either way, records.json is written again from all the recordings.
"""

import json
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

from adequacy.execution.store import WEIGHTS
from adequacy.models import Tracer
from adequacy.proxies.registry import chosen_proxies
from adequacy.studies import Study, load_study
from adequacy.studies.analysis import analyse, describe_proxies
from adequacy.studies.claims import with_paper_results
from adequacy.studies.packed_weights import packed
from adequacy.studies.presets import PRESETS
from adequacy.studies.recordings import RECORDINGS, RECORDS, record
from adequacy.studies.study_file import save_study


def reanalysed(study: Study) -> Study:
    """With today's proxies and analysis."""
    train = study.train_set()
    tracer, pool = Tracer(study.original(train=train)), study.pool(train)
    known = tracer(train)
    proxies = [each for each in chosen_proxies(None) if each.suits_many_sets(known)]
    drawing = {key: study.info["settings"][key] for key in ("sets", "resamples", "seed")}
    drawing["confidences"] = study.confidences
    results = analyse(study.table, pool.metadata, known, tracer(pool), proxies, "cpu", **drawing)
    return replace(study, info=study.info | describe_proxies(proxies), results=results)


for source in sys.argv[1:]:
    study = load_study(source)
    if "claims" in study.results:
        study = with_paper_results(study, study.results["varied_points"])
    elif not Path(source).exists():
        study = reanalysed(study)
    elif study.info["settings"].get("pretrained"):
        pretrained = study.network().backbone.network.state_dict(prefix="backbone.")
        study = replace(study, weights_file=WEIGHTS.encode(packed(study.original_weights, pretrained), {}))
    save_study(study, RECORDINGS / f"{study.name}.zip", zipfile.ZIP_LZMA)

recorded = [load_study(name) for name in PRESETS if (RECORDINGS / f"{name}.zip").exists()]
records = {each.name: record(each.info, each.results) for each in recorded if each.confidences is not None}
RECORDS.write_text(json.dumps(records, indent=1) + "\n")

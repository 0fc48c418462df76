"""Store finished studies as recordings, or score today's proxies against recordings, with no training.

python benchmarks/recordings.py adequacy-out/flowers adequacy-out/adult
python benchmarks/recordings.py mnist gtsrb

Either way, records.json is written again from all the recordings.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

from adequacy.studies import load_study
from adequacy.studies.analysis import reanalysed
from adequacy.studies.claims import claims
from adequacy.studies.packed_weights import packed
from adequacy.studies.presets import PRESETS
from adequacy.studies.recordings import RECORDINGS, RECORDS, record
from adequacy.studies.study_file import save_study

for source in sys.argv[1:]:
    study = load_study(source)
    if "claims" in study.results:
        found = claims(study.name, study.correlations, study.results["costs"], study.manifest)
        study = replace(study, results=study.results | {"claims": found})
    elif not Path(source).exists():
        study = reanalysed(study)
    elif study.info["settings"].get("pretrained"):
        pretrained = study.network().backbone.network.state_dict(prefix="backbone.")
        study = replace(study, original_weights=packed(study.original_weights, pretrained))
    save_study(study, RECORDINGS / f"{study.name}.zip")

recorded = [load_study(name) for name in PRESETS if (RECORDINGS / f"{name}.zip").exists()]
records = {each.name: record(each.info, each.results) for each in recorded if each.confidences is not None}
RECORDS.write_text(json.dumps(records, indent=1) + "\n")

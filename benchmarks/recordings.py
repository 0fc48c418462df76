"""Score today's proxies against a recording's ground truth, and write the results into the recording.

python benchmarks/recordings.py mnist gtsrb cifar10
"""

import sys

from adequacy.studies.analysis import reanalysed
from adequacy.studies.study_file import RECORDINGS, read_study, save_study

for name in sys.argv[1:]:
    path = RECORDINGS / f"{name}.zip"
    save_study(reanalysed(read_study(path)), path)

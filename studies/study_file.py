"""A study as one zip file of JSON, NumPy and safetensors members. Nothing in it is pickled."""

import io
import json
import lzma
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from ..data.errors import DamagedFileError, InputError
from ..data.files import check_format, write_atomically
from ..data.json_values import jsonable
from ..data.limits import check_bytes
from ..data.output_folder import OutputFolder
from ..mutation.table import MutantRecord, PredictionTable
from .recordings import RECORDINGS, results_of
from .study import Study

FORMAT, VERSION = "adequacy study", 2
FILE_NAME = "study.zip"
REPORT_OWNER = "study"


def load_study(source: str | Path) -> Study:
    """Read a finished study.

    Parameters
    ----------
    source
        A study's folder or its study.zip, or a recording's name.

    Examples
    --------
    >>> len(load_study("digits").table.originals)
    30
    """
    path, recordings = Path(source), {file.stem: file for file in sorted(RECORDINGS.glob("*.zip"))}
    if (path / FILE_NAME).is_file():
        return read_study(path / FILE_NAME, folder=path)
    if isinstance(source, str) and source in recordings:
        return read_study(recordings[source])
    if path.is_file():
        return read_study(path, folder=path.parent if (path.parent / "weights").is_dir() else None)
    raise InputError(
        f"{source} holds no finished study, and is not one of the recorded studies ({', '.join(recordings)})."
    )


def save_study(study: Study, path: Path, compression: int = zipfile.ZIP_DEFLATED) -> None:
    """Every `unzip` opens the default. LZMA gives a smaller file."""
    table = study.table
    header = {
        "format": FORMAT,
        "version": VERSION,
        "info": study.info,
        "classes": table.classes,
        "untrained": table.untrained,
        "mutants": [vars(mutant) for mutant in table.mutants],
        "instances": [
            ("original", len(table.originals)),
            *((n, len(p)) for n, p in table.predictions.items()),
        ],
        "results": {name: frame.to_dict("split", index=False) for name, frame in study.results.items()},
    }
    predictions = np.concatenate([table.originals, *table.predictions.values()])
    if predictions.dtype.kind == "i" and predictions.max() < 2**7:
        predictions = predictions.astype(np.int8)
    members = {
        "study.json": json.dumps(jsonable(header), allow_nan=False).encode(),
        "manifest.json": json.dumps(study.manifest.to_dict("list")).encode(),
        "targets.npy": _npy(table.targets),
        "predictions.npy": _npy(predictions.T),  # one input's predictions side by side compress best
        "original.safetensors": study.weights_file,
    }
    if study.confidences is not None:
        members["confidences.npy"] = _npy(study.confidences)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member, compression)
    OutputFolder(path.parent, REPORT_OWNER, []).clear()  # that report is of the study that this one replaces
    write_atomically(path, content.getvalue())


def read_study(path: Path, folder: Path | None = None) -> Study:
    try:
        with zipfile.ZipFile(path) as archive:
            check_bytes(f"the members of {path}", sum(member.file_size for member in archive.infolist()))
            header = json.loads(archive.read("study.json"))
            check_format(path, header, FORMAT, VERSION)
            manifest = pd.DataFrame(json.loads(archive.read("manifest.json")))
            arrays = {
                name: np.load(io.BytesIO(archive.read(name)))
                for name in ("targets.npy", "predictions.npy", "confidences.npy")
                if name in archive.namelist()
            }
            targets, predictions = arrays["targets.npy"], arrays["predictions.npy"]
            weights = archive.read("original.safetensors")
    except (
        zipfile.BadZipFile,
        lzma.LZMAError,
        zlib.error,
        KeyError,
        EOFError,
        json.JSONDecodeError,
    ) as error:
        raise DamagedFileError(f"{path} is damaged, or is not a study.") from error
    names, counts = zip(*header["instances"], strict=True)
    originals, *mutants = np.split(np.ascontiguousarray(predictions.T), np.cumsum(counts)[:-1])
    records = [MutantRecord(**mutant) for mutant in header["mutants"]]
    by_name = dict(zip(names[1:], mutants, strict=True))
    table = PredictionTable(
        targets, header["classes"], originals, by_name, records, header.get("untrained", ())
    )
    results = results_of(header)
    if header["version"] == 1:  # whose `ceilings` are reliabilities
        measured = results["ceilings"].rename(columns={"ceiling": "reliability"})
        results["reliabilities"] = measured.assign(ceiling=np.sqrt(measured["reliability"].astype(float)))
    return Study(header["info"], table, manifest, weights, results, folder, arrays.get("confidences.npy"))


def _npy(values: np.ndarray) -> bytes:
    content = io.BytesIO()
    np.save(content, np.ascontiguousarray(values), allow_pickle=False)
    return content.getvalue()

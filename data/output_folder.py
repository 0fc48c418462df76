"""The folder that a command writes into. It holds one run's files, and loses nothing of the user's."""

import json
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path

from .errors import InputError
from .files import as_path, locked, write_atomically
from .hashing import file_hash

log = logging.getLogger(__name__)

RECORD, LOCK, STAGING = ".adequacy.json", ".adequacy.lock", ".adequacy.partial"

Content = str | bytes | Callable[[Path], object]  # the last writes the file at the path that it is given
Record = dict[str, dict[str, str]]  # for each owner, the SHA-256 of each file that it wrote


class OutputFolder:
    """Make it before the work, which checks the folder, and call `write` once with all the files.

    `owner` names the command. Several may share a folder, and each replaces only its own files.
    `names` are the files that this run may write. The first is the one to show to the user, and the first
    two are those by which a result from before there were records is recognised.
    `inputs` are what the run reads. Those that are no paths are ignored.
    """

    def __init__(
        self, path: str | Path, owner: str, names: Sequence[str], inputs: Iterable[str | Path | None] = ()
    ) -> None:
        self.path, self._owner, self._names = as_path(path), owner, list(names)
        self._inputs = [as_path(each) for each in inputs if each and os.path.exists(as_path(each))]  # noqa: PTH110
        self._check_writable()
        if self.path.is_dir():
            with locked(self.path / LOCK):
                self._check_names()

    def write(self, files: Mapping[str, Content]) -> Path:
        """Replace the last run's files by these, and return the path of the first of `names`.

        All are written in full before any is replaced, and the old ones go before the new ones come. So
        after a full disk the folder is as it was, and after a kill its files are still those of one run.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        with locked(self.path / LOCK):
            staging = self.path / STAGING
            shutil.rmtree(staging, ignore_errors=True)
            try:
                hashes = {name: self._stage(name, content) for name, content in files.items()}
                self._remove_last_run()
                self._set_aside({*files, *self._names}, hashes)
                self._save_record(hashes)
                for name in sorted(files, key=self._is_main):
                    (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                    (staging / name).replace(self.path / name)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
        return self.path / self._names[0]

    def clear(self) -> None:
        """Remove the last run's files now, where they must not stand for a run that breaks off."""
        if self.path.is_dir():
            with locked(self.path / LOCK):
                self._remove_last_run()
                self._set_aside(self._names, {})
                self._save_record({})

    def _check_writable(self) -> None:
        nearest = next(folder for folder in (self.path, *self.path.absolute().parents) if folder.exists())
        try:
            with tempfile.TemporaryFile(dir=nearest):
                pass
        except OSError as error:
            raise InputError(f"Cannot write into {self.path}: {error.strerror}.") from error

    def _check_names(self) -> None:
        record = self._record()
        others = {name for owner, files in record.items() if owner != self._owner for name in files}
        predates_records = len(self._names) > 1 and all(
            (self.path / name).is_file() and not any(name in files for files in record.values())
            for name in self._names[:2]
        )
        for name in self._names:
            file = self.path / name
            if not file.exists():
                continue
            if self._is_input(file):
                raise InputError(f"{file} is an input, and would be replaced. Choose another folder.")
            if name in others:
                raise InputError(f"{file} holds another result. Choose another folder, or delete it first.")
            written = record.get(self._owner, {}).get(name)
            if not (_has_hash(file, written) or predates_records):
                cause = "was edited after adequacy wrote it" if written else "was not written by adequacy"
                raise InputError(f"{file} {cause}, and would be replaced. Move it, or choose another folder.")

    def _stage(self, name: str, content: Content) -> str:
        staged = self.path / STAGING / name
        staged.parent.mkdir(parents=True, exist_ok=True)
        try:
            if callable(content):
                content(staged)
            else:
                write_atomically(staged, content)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path / name)) from error
        return file_hash([staged])

    def _remove_last_run(self) -> None:
        hashes = self._record().get(self._owner, {})
        for name in sorted(hashes, key=self._is_main, reverse=True):
            file = self.path / name
            is_inside = file.resolve().is_relative_to(self.path.resolve())  # anyone can write a record
            if is_inside and _has_hash(file, hashes[name]) and not self._is_input(file):
                file.unlink()

    def _set_aside(self, names: Iterable[str], new_hashes: Mapping[str, str]) -> None:
        """What is in the way after the work is moved, so that neither it nor the work is lost."""
        present = sorted(name for name in names if (self.path / name).exists())
        if in_the_way := [name for name in present if not _has_hash(self.path / name, new_hashes.get(name))]:
            aside = next(each for n in count(1) if not (each := self.path / f"earlier-{n}").exists())
            for name in in_the_way:
                (aside / name).parent.mkdir(parents=True, exist_ok=True)
                (self.path / name).replace(aside / name)
            log.warning("Moved %s to %s, as they may hold your edits.", ", ".join(in_the_way), aside)

    def _is_main(self, name: str) -> bool:
        """That file goes first and comes last, so that it stands for a whole result."""
        return name in self._names[:1]

    def _is_input(self, file: Path) -> bool:
        return any(each.exists() and file.samefile(each) for each in self._inputs)

    def _record(self) -> Record:
        try:
            owners = json.loads((self.path / RECORD).read_bytes())
            return {owner: dict(files) for owner, files in owners.items()}
        except (FileNotFoundError, ValueError, TypeError, AttributeError):  # then no file is known to be ours
            return {}

    def _save_record(self, hashes: dict[str, str]) -> None:
        record = {
            owner: {name: written for name, written in files.items() if (self.path / name).exists()}
            for owner, files in self._record().items()
        }
        for files in record.values():
            for name in hashes:
                files.pop(name, None)
        record = {owner: files for owner, files in (record | {self._owner: hashes}).items() if files}
        if record:
            write_atomically(self.path / RECORD, json.dumps(record, indent=1))
        else:
            (self.path / RECORD).unlink(missing_ok=True)


def _has_hash(file: Path, expected: str | None) -> bool:
    return expected is not None and file.is_file() and file_hash([file]) == expected

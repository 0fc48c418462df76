"""A batched fuzzer: corrupt seeds, and keep the valid variants that make the model fail or raise a proxy."""

import logging

import numpy as np
import pandas as pd

from ..data import ImageSet, InputError, Trace, load_set
from ..data.choosers import chooser_record
from ..data.hashing import digest
from ..models import Tracer
from ..proxies.registry import as_proxy
from .corruptions import SEVERITIES, Corruption, Corruptions, by_name, corrupt
from .found import CornerCases, variant_set
from .guide import WINDOW, Guide
from .quotas import MOST_SLACK, Quotas
from .validity.check import QUESTIONS, ValidityCheck

log = logging.getLogger(__name__)

BATCH = 256
# Half of all variants raise a mean a little. Only a batch's best count, or they would crowd out the failures.
RAISERS_PER_BATCH = 12
FOLLOW_UPS = 4
REJECTED_EXAMPLES = 48
MOST_CORNER_CASES = 1_000_000

COLUMNS = {
    "seed_row": int,
    "label": int,
    "corruption": str,
    "severity": int,
    "corruption_seed": int,
    **dict.fromkeys((*QUESTIONS, "valid"), bool),
    "prediction": int,
    "fails": bool,
    "kept_for": str,
}


def find_corner_cases(
    tracer: Tracer,
    train: ImageSet,
    seeds: ImageSet,
    *,
    count: int,
    seed: int = 0,
    guide: str | None = "lscd",
    failures_only: bool = False,
    corruptions: Corruptions = None,
    per_seed: int = 3,
    attempts: int | None = None,
    check: ValidityCheck | None = None,
    train_trace: Trace | None = None,
) -> CornerCases:
    """Find valid variants of the seeds that trouble the model.

    Parameters
    ----------
    tracer
        The model, with its preprocessing.
    train, seeds
        The training set, and the images to vary. Seeds that the model gets wrong are left out.
    count, attempts
        How many to find, and how many variants to try at most. The default is 50 attempts per corner case,
        and at least 5,000.
    seed
        The same seed gives the same result.
    guide
        The proxy that steers the search. With None, variants are drawn at random and any valid one will do.
    failures_only
        Variants that merely raise the proxy still steer the search, but are not kept.
    corruptions, per_seed
        The corruptions to use, and the most corner cases from one seed.
    check, train_trace
        The validity check and the training set's trace, if you have them already.

    Examples
    --------
    >>> from adequacy.data import load_set
    >>> from adequacy.studies import load_study
    >>> tracer = Tracer(load_study("digits").original())
    >>> len(find_corner_cases(tracer, load_set("digits:train"), load_set("digits:test"), count=10).images)
    10
    """
    attempts = max(5000, 50 * count) if attempts is None else attempts
    if not 1 <= count <= MOST_CORNER_CASES or min(per_seed, attempts) < 1 or seed < 0:
        raise InputError(
            f"count must be from 1 to {MOST_CORNER_CASES:,}, per_seed and attempts at least 1, "
            "and seed at least 0."
        )
    named, train = by_name(corruptions), tracer.numbered(train)
    seeds = load_set(seeds, like=train)
    for corruption in named.values():  # a broken plug-in should not wait for the slow steps
        corrupt(seeds.images[:1], corruption, 1)

    rng = np.random.default_rng(seed)
    seed_trace = tracer(seeds)
    usable = seed_trace.predictions == seeds.labels
    if not np.isfinite(seed_trace.logits).all():
        raise InputError(f"The model's output is not finite on {seeds.name}.")
    if not usable.any():
        raise InputError(f"The model gets no image of {seeds.name} right. Check its weights, mean and std.")
    steering = None
    if guide is not None:
        trained = tracer(train) if train_trace is None else train_trace
        fitted = as_proxy(guide).fit(trained, str(tracer.device))
        steering = Guide(fitted, seed_trace.take(rng.permutation(len(seeds))[:WINDOW]))
    check = check or ValidityCheck.fit(train, tracer.device)
    appeal = usable * (1.0 if guide is None else _doubt(seed_trace))
    quotas = Quotas(seeds.labels, appeal, len(named), count, min(per_seed, count))
    search = _Search(tracer, check, seeds, named, quotas, steering, failures_only, rng)
    search.run(count, attempts)

    tables = search.tables or [pd.DataFrame(columns=[*COLUMNS])]
    candidates = pd.concat(tables, ignore_index=True)[[*COLUMNS]].astype(COLUMNS)
    kept = _as_set(search.kept, candidates[candidates["kept_for"] != ""], seeds, "corner cases")
    notes = [*check.notes(seeds, has_seeds=True)]
    if not usable.all():
        notes.append(f"The model already gets {(~usable).sum():,} of the seeds wrong, so those are left out.")
    if absent := np.setdiff1d(seeds.labels, kept.labels).tolist():
        notes.append(f"Classes among the seeds with no corner case: {len(absent)}.")
    if len(kept) < count:
        cause = (
            f"the budget of {attempts:,} attempts is spent. Allow more attempts, or give more seeds"
            if search.attempts >= attempts
            else f"a seed gives at most {per_seed}, and no class or corruption may take over {MOST_SLACK:g} "
            "times its even share. Give more seeds, or allow more per seed"
        )
        notes.insert(0, f"Found {len(kept):,} of {count:,} corner cases: {cause}.")
    return CornerCases(
        images=kept,
        rejected=_as_set(search.rejected, candidates[~candidates["valid"]], seeds, "rejected"),
        seeds=seeds,
        candidates=candidates,
        seed_error_rate=float(1 - usable.mean()),
        settings={
            "count": count,
            "seed": seed,
            "guide": guide,
            "failures_only": failures_only,
            "corruptions": list(named),
            "per_seed": per_seed,
            "attempts": attempts,
            "train": train.edition,
            "seeds": seeds.edition,
            **tracer.settings,
        },
        notes=tuple(notes),
    )


def _doubt(seeds: Trace) -> np.ndarray:
    """The seed with the narrowest lead over another class is drawn 21 times as often as the surest."""
    runner_up, best = np.sort(seeds.logits, axis=1)[:, -2:].T
    return 1 / (0.05 + np.argsort(np.argsort(best - runner_up, kind="stable")) / len(seeds))


class _Search:
    def __init__(
        self,
        tracer: Tracer,
        check: ValidityCheck,
        seeds: ImageSet,
        corruptions: dict[str, Corruption],
        quotas: Quotas,
        guide: Guide | None,
        failures_only: bool,
        rng: np.random.Generator,
    ) -> None:
        self.tracer, self.check, self.seeds, self.corruptions = tracer, check, seeds, corruptions
        self.quotas, self.guide, self.failures_only, self.rng = quotas, guide, failures_only, rng
        self.seen = {digest(image) for image in seeds.images}
        self.leads = np.empty((0, 2), int)  # seed row and severity of the last batch's finds
        self.attempts = 0
        self.tables: list[pd.DataFrame] = []
        self.kept: list[np.ndarray] = []
        self.rejected: list[np.ndarray] = []

    def run(self, count: int, attempts: int) -> None:
        while (wanted := count - len(self.kept)) and (left := attempts - self.attempts):
            if not (self.quotas.seed_weights.any() and self.quotas.kind_room.any()):
                if self.quotas.loosen():
                    continue
                return
            size = min(BATCH, left)
            table, pixels = self._new_variants(self._propose(size))
            self.attempts += size
            if len(table):
                self._judge(table, pixels, wanted)
            found = wanted - (count - len(self.kept))
            if found < wanted * size / left:  # too slow to finish within the budget
                self.quotas.loosen()
            if self.attempts % (20 * BATCH) == 0:
                log.info("%d of %d corner cases after %d attempts", len(self.kept), count, self.attempts)

    def _propose(self, size: int) -> pd.DataFrame:
        """Up to half follow a lead: its seed again, at least as severely. The rest are drawn afresh."""
        weights, room = self.quotas.seed_weights, self.quotas.kind_room
        leads = self.leads[weights[self.leads[:, 0]] > 0].repeat(FOLLOW_UPS, axis=0)[: size // 2]
        fresh = self.rng.choice(len(weights), size - len(leads), p=weights / weights.sum())
        mildest = np.concatenate([leads[:, 1], np.full(len(fresh), SEVERITIES[0])])
        table = pd.DataFrame(
            {
                "seed_row": np.concatenate([leads[:, 0], fresh]),
                "kind": self.rng.choice(len(room), size, p=room / room.sum()),
                "severity": self.rng.integers(mildest, SEVERITIES[-1] + 1),
                "corruption_seed": self.rng.integers(2**31),
            }
        )
        self.leads = self.leads[:0]
        return table.iloc[self.rng.permutation(size)]

    def _new_variants(self, table: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        """Make the proposed images, less those that equal a seed or an earlier candidate."""
        names = list(self.corruptions)
        rows, kinds, severities, seeds = table.to_numpy().T
        pixels = self.seeds.images[rows]
        for kind, severity in np.unique(np.column_stack([kinds, severities]), axis=0):
            same = (kinds == kind) & (severities == severity)
            pixels[same] = corrupt(pixels[same], self.corruptions[names[kind]], severity, seeds[0])
        is_new = np.zeros(len(table), bool)
        for row, key in enumerate(map(digest, pixels)):
            is_new[row] = key not in self.seen
            self.seen.add(key)
        table = table.assign(label=self.seeds.labels[rows], corruption=np.array(names)[kinds])
        return table.loc[is_new].reset_index(drop=True), pixels[is_new]

    def _judge(self, table: pd.DataFrame, pixels: np.ndarray, wanted: int) -> None:
        rows, kinds = table["seed_row"].to_numpy(), table["kind"].to_numpy()
        batch = ImageSet(pixels, self.seeds.labels[rows])
        verdicts, trace = self.check(batch, self.seeds.images[rows]), self.tracer(batch)
        fails = trace.predictions != batch.labels
        finds = self._finds(trace, verdicts.valid, fails)
        kept_for = np.full(len(table), "", object)
        for row in finds[fails[finds]] if self.failures_only else finds:
            if wanted and self.quotas.has_room(rows[row], kinds[row]):
                self.quotas.add(rows[row], kinds[row])
                kept_for[row] = "failure" if fails[row] else "proxy" if self.guide else "valid"
                wanted -= 1
        if self.guide:
            self.leads = table[["seed_row", "severity"]].to_numpy()[finds]
        self.kept.extend(pixels[kept_for != ""])
        self.rejected.extend(pixels[~verdicts.valid][: REJECTED_EXAMPLES - len(self.rejected)].copy())
        table = table.join(verdicts.table())
        self.tables.append(table.assign(prediction=trace.predictions, fails=fails, kept_for=kept_for))

    def _finds(self, trace: Trace, valid: np.ndarray, fails: np.ndarray) -> np.ndarray:
        """The rows worth keeping, best first: valid failures, then what raises the proxy most."""
        if self.guide is None:
            return np.flatnonzero(valid)
        finds, others = np.flatnonzero(valid & fails), np.flatnonzero(valid & ~fails)
        self.guide.consider(trace)
        for row in finds.tolist():
            self.guide.add(row)
        for row in others[np.argsort(-self.guide.gains(others), kind="stable")[:RAISERS_PER_BATCH]].tolist():
            if self.guide.gains(np.array([row]))[0] > 0:  # an earlier one may have covered the same
                self.guide.add(row)
                finds = np.append(finds, row)
        return finds


def _as_set(pixels: list[np.ndarray], rows: pd.DataFrame, seeds: ImageSet, name: str) -> ImageSet:
    manifest = rows.iloc[: len(pixels)].drop(columns="label").reset_index(drop=True)
    record = chooser_record([seeds.names_of(manifest["prediction"])])
    images = np.array(pixels, np.uint8).reshape(-1, *seeds.images.shape[1:])
    return variant_set(images, manifest.join(record), seeds, name)

"""Structural coverage: shares of neurons, or of parts of their ranges, that a test set reaches."""

from dataclasses import dataclass

import numpy as np

from ..data import Trace
from .base import Proxy
from .rows import chunks
from .tabulation import Flags, Hits, Tabulation
from .training import Training

Ranges = dict[str, tuple[np.ndarray, np.ndarray]]


class _Coverage(Proxy):
    reads = ("neurons",)
    grows_with_size = True


class _RangeCoverage(_Coverage):
    learns_from = ("neurons",)

    def learn(self, training: Training) -> Ranges:
        return training.shared(_training_ranges)


@dataclass(frozen=True)
class NeuronCoverage(_Coverage):
    """Neuron coverage: the share of neurons that some test input activates.

    The share of neurons that some input drives above `threshold`.

    With `scale`, each layer is first scaled to [0, 1] per input; a layer of equal values becomes 0.

    Pei, Cao, Yang and Jana, "DeepXplore", SOSP 2017.
    """

    threshold: float = 0.75
    scale: bool = True

    def __post_init__(self) -> None:
        self._require_number("threshold")
        if not isinstance(self.scale, bool):
            self._refuse("scale", "True or False")
        if self.scale and not 0 <= self.threshold < 1:
            self._refuse("threshold", "at least 0 and below 1 unless scale=False")

    def tabulate(self, learnt: None, pool: Trace) -> Tabulation:
        return Flags(pool, self._active)

    def _active(self, layer: str, values: np.ndarray) -> np.ndarray:
        values = values.astype(np.float64)
        if self.scale:
            values -= values.min(axis=1, keepdims=True)
            spans = values.max(axis=1, keepdims=True)
            values /= np.where(spans > 0, spans, 1)
        return values > self.threshold


@dataclass(frozen=True)
class SectionCoverage(_RangeCoverage):
    """How much of each neuron's range on the training set the test set covers.

    The share of sections hit, when each neuron's training range is cut into `k` equal sections [from, to).

    Ma et al., "DeepGauge", ASE 2018.
    """

    k: int = 100

    def __post_init__(self) -> None:
        self._require_count("k", 10_000)

    def tabulate(self, learnt: Ranges, pool: Trace) -> Tabulation:
        alive = {layer: np.flatnonzero(high > low) for layer, (low, high) in learnt.items()}
        alive_count = sum(map(len, alive.values()))
        neuron_count = sum(len(low) for low, _ in learnt.values())
        nowhere = alive_count * self.k
        sections = np.empty((len(pool), alive_count), np.min_scalar_type(nowhere))
        done = 0
        for layer, neurons in alive.items():
            low, high = (ends[neurons].astype(np.float64) for ends in learnt[layer])
            columns = slice(done, done + len(neurons))
            firsts = np.arange(columns.start, columns.stop) * float(self.k)
            for part in chunks(len(pool), len(neurons)):
                values = pool.neurons[layer][part].take(neurons, axis=1).astype(np.float64)
                section = np.minimum(np.floor((values - low) * self.k / (high - low)), self.k - 1)
                sections[part, columns] = np.where(
                    (values >= low) & (values < high), firsts + section, nowhere
                )
            done = columns.stop
        notes = []
        if dead := neuron_count - alive_count:
            notes.append(
                f"{dead:,} of {neuron_count:,} neurons never vary in training, so cannot be covered."
            )
        return Hits(sections, nowhere, neuron_count * self.k, notes)


class BoundaryCoverage(_RangeCoverage):
    """How many of the neurons' training minima and maxima the test set goes beyond.

    The share of corners strictly exceeded: each neuron's training minimum and its training maximum.

    Ma et al., "DeepGauge", ASE 2018.
    """

    def tabulate(self, learnt: Ranges, pool: Trace) -> Tabulation:
        return Flags(
            pool, lambda layer, values: np.hstack([values < learnt[layer][0], values > learnt[layer][1]])
        )


class StrongActivationCoverage(_RangeCoverage):
    """How many of the neurons' training maxima the test set goes beyond.

    The share of neurons that some input drives strictly above their training maximum.

    Ma et al., "DeepGauge", ASE 2018.
    """

    def tabulate(self, learnt: Ranges, pool: Trace) -> Tabulation:
        return Flags(pool, lambda layer, values: values > learnt[layer][1])


@dataclass(frozen=True)
class TopNeuronCoverage(_Coverage):
    """The share of neurons that are among their layer's most active for some test input.

    The share of neurons that are among their layer's `k` largest for some input.

    A neuron has to beat the (k + 1)th largest, so a tie at the cut, such as between ReLU zeros, covers none.

    Ma et al., "DeepGauge", ASE 2018.
    """

    k: int = 2

    def __post_init__(self) -> None:
        self._require_count("k", 10_000)

    def tabulate(self, learnt: None, pool: Trace) -> Tabulation:
        return Flags(pool, self._on_top)

    def _on_top(self, layer: str, values: np.ndarray) -> np.ndarray:
        cut = values.shape[1] - self.k - 1
        if cut < 0:
            return np.ones(values.shape, bool)
        return values > np.partition(values, cut, axis=1)[:, [cut]]


def _training_ranges(training: Training) -> Ranges:
    layers = training.trace.neurons
    return {layer: (values.min(axis=0), values.max(axis=0)) for layer, values in layers.items()}

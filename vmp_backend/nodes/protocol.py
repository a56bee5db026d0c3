"""What training and model averaging need of a mixing node.

Every array is float32, and every method works bin by bin on arrays that broadcast together.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from vmp_backend.arrays import Floats


class Gaussian(NamedTuple):
    """A belief or message about a log power."""

    mean: Floats
    precision: Floats


class Node(Protocol):
    """A node with any number of sources. `total` is sum(exp(mean)) over all of them."""

    @property
    def prior_strength(self) -> float:
        """How firmly training holds each precision at the value that EM found."""

    def observe(self, power: Floats) -> Floats:
        """The squared magnitude of a bin, as the node wants to see it."""

    def update(
        self, observed: Floats, prior: Gaussian, mean: Floats, share: Floats, total: Floats
    ) -> Gaussian:
        """One source's new belief, from its prior and the node's message to it.

        `mean` is that source's present mean, and `share` is exp(mean) / total.
        """

    def energy(self, observed: Floats, beliefs: Sequence[Gaussian]) -> Floats:
        """The expected negative log likelihood."""

    def solo(self, observed: Floats, prior: Gaussian) -> tuple[Floats, Floats, Floats]:
        """For training on one source alone: its log power's mean and variance, and their cost.

        The cost is the energy less the entropy, leaving out what is the same for every prior.
        """

    def learn(self, mean_energy: float, count: int) -> Self:
        """The node after `count` more bins with this mean energy. Most nodes return themselves."""

    def divergence(self, earlier: Self) -> float:
        """KL divergence of the node's own parameters from their earlier belief."""


def shares_and_total(beliefs: Sequence[Gaussian]) -> tuple[list[Floats], Floats]:
    """Each source's part of the total power at the beliefs' means, and that total."""
    powers = [np.exp(belief.mean) for belief in beliefs]
    total = sum(powers[1:], powers[0])
    return [power / total for power in powers], total

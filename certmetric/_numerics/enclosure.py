"""Two floats that hold an exact value between them."""

import math
from dataclasses import dataclass

from certmetric._numerics.arrays import EPS

# The absolute error of a product that underflows.
TINY = math.ulp(0.0)


@dataclass(frozen=True, slots=True)
class Enclosure:
    """lower ≤ the exact value ≤ upper. Sums round outward.

    The rough ends are what plain floating point proves. They lie further out only where extended
    precision has narrowed the others, and they say what rounding can explain.
    """

    lower: float
    upper: float
    rough_lower: float
    rough_upper: float

    @classmethod
    def between(cls, lower: float, upper: float) -> "Enclosure":
        """An end that overflowed into NaN proves nothing."""
        lower = -math.inf if math.isnan(lower) else float(lower)
        upper = math.inf if math.isnan(upper) else float(upper)
        return cls(lower, upper, lower, upper)

    @classmethod
    def around(cls, value: float, error: float = 0.0) -> "Enclosure":
        return cls.between(_add(value, -error, -math.inf), _add(value, error, math.inf))

    def narrowed(self, other: "Enclosure") -> "Enclosure":
        """Take what a more careful enclosure of the same value proves, and keep the rough ends."""
        lower, upper = max(self.lower, other.lower), min(self.upper, other.upper)
        return Enclosure(lower, upper, self.rough_lower, self.rough_upper)

    def __add__(self, other: "Enclosure") -> "Enclosure":
        return Enclosure(
            _add(self.lower, other.lower, -math.inf),
            _add(self.upper, other.upper, math.inf),
            _add(self.rough_lower, other.rough_lower, -math.inf),
            _add(self.rough_upper, other.rough_upper, math.inf),
        )

    def __mul__(self, factor: float) -> "Enclosure":
        """Multiply by a positive number."""
        if factor == 1:
            return self
        return Enclosure(
            _times(self.lower, factor, -1.0),
            _times(self.upper, factor, 1.0),
            _times(self.rough_lower, factor, -1.0),
            _times(self.rough_upper, factor, 1.0),
        )


def _add(first: float, second: float, toward: float) -> float:
    """Add, and round toward +∞ or −∞."""
    first, second = float(first), float(second)
    total = first + second
    if math.isnan(total):
        return toward
    virtual = total - first
    lost = (first - (total - virtual)) + (second - virtual)
    return math.nextafter(total, toward) if lost * toward > 0 else total


def _times(value: float, factor: float, side: float) -> float:
    product = value * float(factor)
    if value == 0 or math.isinf(product):
        return product
    return product + side * (EPS * abs(product) + TINY)

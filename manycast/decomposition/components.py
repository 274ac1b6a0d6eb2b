"""The return type and the exception of every decomposition method."""

from dataclasses import dataclass

from manycast.core.arrays import FloatArray


@dataclass(frozen=True)
class Components:
    """Three arrays of shape (n,). Their product (if `is_multiplicative`) or sum is the series."""

    method: str
    trend: FloatArray
    seasonal: FloatArray
    irregular: FloatArray
    is_multiplicative: bool


class DecompositionError(Exception):
    """A method cannot decompose this series. The message names the cause."""

"""The problems written out in CVXPY: the ground truth that other solvers are held against."""

if __name__ != "certmetric.reference":
    raise ImportError("import this package as certmetric.reference")

from certmetric.reference._solve import formulate, solve

__all__ = ["formulate", "solve"]

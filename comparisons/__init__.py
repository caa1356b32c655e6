"""certmetric.comparisons"""

if __name__ != "certmetric.comparisons":
    raise ImportError("import this package as certmetric.comparisons")

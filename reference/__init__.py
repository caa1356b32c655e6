"""certmetric.reference"""

if __name__ != "certmetric.reference":
    raise ImportError("import this package as certmetric.reference")

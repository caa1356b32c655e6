"""certmetric.fast"""

if __name__ != "certmetric.fast":
    raise ImportError("import this package as certmetric.fast")

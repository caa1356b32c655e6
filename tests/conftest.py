"""Hypothesis profiles: "ci" draws the same examples every time; HYPOTHESIS_PROFILE=fuzz is long."""

import importlib
import os
import pkgutil

from hypothesis import HealthCheck, settings

import certmetric

# Hypothesis also draws constants from the modules that are loaded. With all of them loaded, its
# examples do not depend on the order in which tests run.
for module in pkgutil.walk_packages(certmetric.__path__, "certmetric."):
    importlib.import_module(module.name)

_COMMON = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow], "print_blob": True}

settings.register_profile("ci", max_examples=25, derandomize=True, database=None, **_COMMON)
settings.register_profile("fuzz", max_examples=1000, derandomize=False, **_COMMON)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "ci"))

"""The papers' own algorithms. docs/findings.md lists where each had to be corrected."""

from certmetric.fast._papers.admm import ADMM
from certmetric.fast._papers.bregman import BREGMAN
from certmetric.fast._papers.eigen import EIGEN
from certmetric.fast._papers.online import ONLINE
from certmetric.fast._papers.smoothed import SMOOTHED
from certmetric.fast._papers.subgradient import SEMI_SUPERVISED_SUBGRADIENT, SUBGRADIENT

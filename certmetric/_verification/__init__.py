"""Judges points and solvers: certificates, checks against the reference, races and exports."""

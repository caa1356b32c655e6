"""certmetric.problems"""

"""certmetric.cli"""

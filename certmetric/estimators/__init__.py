"""certmetric.estimators"""

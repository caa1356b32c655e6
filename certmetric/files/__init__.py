"""certmetric.files"""

"""Rebuilding the shipped weights and thresholds from the research data: python -m edgeface_export.starter"""

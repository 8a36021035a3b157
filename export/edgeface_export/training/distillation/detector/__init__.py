"""Distilling the compact detector from MTCNN: a proposal network and a landmark network, each from a random start."""

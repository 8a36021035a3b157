"""The papers' methods as scikit-learn estimators."""

from edgeface._loading import training_libraries

with training_libraries():
    from edgeface_export.estimators import DCTFeatures, ImprovedLDA, RegionPCA, ScoreFusion

__all__ = ["DCTFeatures", "ImprovedLDA", "RegionPCA", "ScoreFusion"]

"""The papers' methods as scikit-learn estimators."""

from edgeface_export.estimators.dct import DCTFeatures
from edgeface_export.estimators.fusion import ScoreFusion
from edgeface_export.estimators.improved_lda import ImprovedLDA
from edgeface_export.estimators.region_pca import RegionPCA
from edgeface_export.estimators.shrunk_lda import ShrunkLDA

__all__ = ["DCTFeatures", "ImprovedLDA", "RegionPCA", "ScoreFusion", "ShrunkLDA"]

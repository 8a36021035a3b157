"""Write docs/papers.md: python -m tests.benchmarks.papers"""

from pathlib import Path
from tempfile import TemporaryDirectory

from edgeface_export.reproduce.page import reproduce
from tests.shared import DATA, ROOT, unseen_lfw

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        lfw = Path(folder, "lfw")
        lfw.mkdir()
        for name, paths in unseen_lfw().people.items():
            (lfw / name).symlink_to(paths[0].parent)
        reproduce([DATA / "orl", DATA / "yale", DATA / "caltech", lfw], ROOT / "docs" / "papers.md", pca_from=lfw)

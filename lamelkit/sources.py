"""Where the book's sources and ``data/`` are: inside a wheel, or at the root of a checkout."""

from pathlib import Path


def source_path(*parts: str) -> Path:
    """A path under the book's root, such as ``source_path("data", "published_mae.csv")``."""
    package = Path(__file__).parent
    root = package / "_sources" if (package / "_sources").is_dir() else package.parent
    return root.joinpath(*parts)

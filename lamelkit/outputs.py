"""Writing files safely."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any


def check_output(path: Path, inputs: Iterable[str | Path] = ()) -> None:
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise ValueError(f"{path} cannot be written: give a file name in an existing folder.")
    if path.exists() and any(Path(other).exists() and path.samefile(other) for other in inputs):
        raise ValueError(f"{path} is one of the inputs. Choose another name for the output.")


@contextmanager
def whole_file(path: Path, mode: str, **options: Any) -> Iterator[IO]:
    """A file that takes the place of ``path`` only once it is complete."""
    check_output(path)
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with draft.open(mode, **options) as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

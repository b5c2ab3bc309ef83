"""An output with one picture for each frame."""

from pathlib import Path

from ...errors import DrypointError
from ..pictures import write_picture
from .base import Parcel, Sink
from .naming import number_in, numbered, numbered_files


class NumberedPictures(Sink):
    """`pattern` has %i, %d or %05d in its name, which takes the frame's index, counted on from any that are there."""

    def __init__(self, pattern: Path, overwrite: bool = False) -> None:
        self.name, self.folder, self._pattern = str(pattern), pattern.parent, pattern
        self._earlier = numbered_files(pattern) if overwrite else []
        self._first = 0 if overwrite else None

    def write(self, parcel: Parcel) -> None:
        if parcel.shot is None:
            return
        try:
            self._remove_earlier()
            if self._first is None:
                self._first = max(
                    (number_in(self._pattern, path) + 1 for path in numbered_files(self._pattern)), default=0
                )
            write_picture(numbered(self._pattern, self._first + parcel.shot.index), parcel.shot.array, sync=False)
        except DrypointError:
            self.missed += 1
            raise
        self.written += 1

    def _remove_earlier(self) -> None:
        while self._earlier:  # Or a shorter run would leave its frames among those of the last.
            path = self._earlier.pop()
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise DrypointError(f"Cannot remove the earlier frame {path}: {error.strerror}.") from error

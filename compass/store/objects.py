"""File contents as git's loose objects, which `git cat-file` can read. No process is started."""

import hashlib
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from compass.base.files import flush_to_disk

BLOCK = 4096
_LARGEST_COMPRESSED = 8 << 20  # compressing more would keep a hook waiting


def object_id(content: bytes) -> str:
    digest = hashlib.sha1(b"blob %d\0" % len(content), usedforsecurity=False)
    digest.update(content)
    return digest.hexdigest()


def on_disk(size: int) -> int:
    return (size // BLOCK + 1) * BLOCK


class Objects:
    """One for each piece of work, since it counts what that work adds."""

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        self.added_bytes = 0

    def put(self, content: bytes) -> str:
        name = object_id(content)
        # A power cut or a failing disk can have damaged an earlier copy.
        if not (self.keep(name) and self._read(name) == content):
            self._write(self._path(name), content)
        return name

    def put_durably(self, content: bytes) -> str:
        """For a copy that is about to be the only one."""
        name = self.put(content)
        with open(self._path(name), "rb") as file:
            flush_to_disk(file.fileno())
        return name

    def keep(self, name: str) -> bool:
        """Whether it is there. A sweep that is under way then spares it."""
        try:
            os.utime(self._path(name))
        except FileNotFoundError:
            return False
        return True

    def has(self, name: str) -> bool:
        return os.path.exists(self._path(name))

    def get(self, name: str) -> bytes | None:
        """None where the object is missing or damaged, or was never saved."""
        content = self._read(name)
        return content if content is not None and object_id(content) == name else None

    def folders(self) -> Iterator[str]:
        with suppress(FileNotFoundError):
            yield from (f"{self._folder}/{name}" for name in os.listdir(self._folder))

    def _path(self, name: str) -> str:
        return f"{self._folder}/{name[:2]}/{name[2:]}"

    def _read(self, name: str) -> bytes | None:
        try:
            return zlib.decompress(Path(self._path(name)).read_bytes()).partition(b"\0")[2]
        except (FileNotFoundError, zlib.error):
            return None

    def _write(self, path: str, content: bytes) -> None:
        folder = os.path.dirname(path)
        with suppress(FileExistsError):
            os.mkdir(folder, 0o700)
        packer = zlib.compressobj(1 if len(content) <= _LARGEST_COMPRESSED else 0)
        descriptor, temporary = tempfile.mkstemp(dir=folder, prefix="tmp_obj_")
        try:
            with open(descriptor, "wb") as file:
                file.write(packer.compress(b"blob %d\0" % len(content)))
                file.write(packer.compress(content))
                file.write(packer.flush())
                self.added_bytes += on_disk(file.tell())
            os.replace(temporary, path)
        except BaseException:
            os.unlink(temporary)
            raise


class NoCopies(Objects):
    """With undo switched off, a content is only named, which is enough to tell its author."""

    def put(self, content: bytes) -> str:
        return object_id(content)

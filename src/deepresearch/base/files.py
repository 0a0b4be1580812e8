"""Reading and writing files, so that a crash or a second writer loses nothing."""

from __future__ import annotations

import codecs
import os
import re
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from deepresearch.base.encoding import DecodedText, decode_file, encoding_label, warn_about_encoding
from deepresearch.base.errors import FileError
from deepresearch.base.text import unix_lines

MAX_FILE_BYTES = 32 * 1024 * 1024
_REPLACE_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.6)  # In seconds.
_LOCK_SECONDS = 300


@dataclass
class SavedText:
    """A person's text file, to be edited and then written with the encoding and line ends that it had."""

    path: Path
    text: str  # With the file's own line ends.
    on_disk: bytes | None = None

    @classmethod
    def read(cls, path: Path, default: str = "") -> SavedText:
        if not path.exists():
            return cls(path, default)
        data = read_bytes(path)
        return cls(path, text_of_file(data, path).text, data)

    @property
    def newline(self) -> str:
        line_end = re.search(r"\r\n?|\n", self.text)
        return line_end[0] if line_end else "\n"

    def save(self) -> None:
        """Write the text if it changed. Where the old encoding would lose anything, it becomes UTF-8."""
        old_data = self.on_disk or b""
        old = decode_file(old_data)
        if self.on_disk is not None and self.text == old.text:
            return
        data = encoded_like(old_data, self.text, old.encoding)
        was_read_exactly = encoded_like(old_data, old.text, old.encoding) == old_data
        if not was_read_exactly or decode_file(data).text != self.text:
            data = self.text.encode("utf-8", "replace")
            if not _is_utf8(old_data, old):
                self._keep_copy(old_data)
        write_atomic(self.path, data)
        self.on_disk = data

    def _keep_copy(self, data: bytes) -> None:
        """Keep the old bytes, since their encoding was a guess."""
        copy = self.path.with_name(f"{self.path.name}.{zlib.crc32(data):08x}.bak")
        create_like(self.path, copy)
        write_atomic(copy, data)
        warn_about_encoding(self.path, f"This file is now UTF-8. The file as it was is kept as {copy.name}.")


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FileError("unreadable", path, None, "This is not a plain file. Put one in its place.")
        if status.st_size > limit:
            problem = f"The file has {status.st_size:,} bytes, and the limit is {limit:,}. Split or trim it."
            raise FileError("too_large", path, None, problem)
        return path.read_bytes()
    except FileNotFoundError:
        raise FileError("missing_file", path, None, "There is no such file. Check the path.") from None
    except OSError as error:
        problem = f"Can't read this: {error.strerror}. Check the path and its permissions."
        raise FileError("unreadable", path, None, problem) from None


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """Return a file that a person may have edited, with Unix line ends."""
    return unix_lines(text_of_file(read_bytes(path, limit), path).text)


def text_of_file(data: bytes, path: Path) -> DecodedText:
    """Decode a file that a person may have edited, keeping its line ends. An unfinished merge is an error."""
    decoded = decode_file(data)
    if not _is_utf8(data, decoded):
        warn_about_encoding(
            path,
            f"This file is not valid UTF-8, and was read as {encoding_label(decoded.encoding)}. "
            'Some letters may be wrong. Saving it as UTF-8 (in Excel, "CSV UTF-8") settles that.',
        )
    _refuse_conflict_markers(unix_lines(decoded.text), path)
    return decoded


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make the folder for `path`, and turn a failed write into an error that a person can act on."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        problem = (
            f"Can't write this: {error.strerror}. What was saved before is intact. "
            "Free some space or fix the permissions, then try again."
        )
        raise FileError("write_failed", path, None, problem) from None


def write_atomic(path: Path, content: str | bytes) -> None:
    """Replace a file in one step, so that a reader or a crash sees all of the old or all of the new.

    The new file has the permissions of the old one.
    """
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    with writing(path):
        mode = path.stat().st_mode & 0o777 if path.is_file() else None

        def create(name: str, flags: int) -> int:
            # The old file may hold a key, so the draft is never open to more people than it was.
            return os.open(name, flags, 0o666 if mode is None else mode)

        try:
            with open(draft, "xb", opener=create) as file:
                file.write(content.encode("utf-8", "replace") if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            if mode is not None:
                with suppress(OSError):  # Some drives have no permissions to set.
                    draft.chmod(mode)  # The umask may have taken some away.
            _replace_path(draft, path)
        except BaseException:
            with suppress(OSError):
                draft.chmod(0o600)  # Windows won't delete a read-only file.
            draft.unlink(missing_ok=True)
            raise


def create_like(original: Path, copy: Path) -> None:
    """Create the file for a copy, open to no more people than the original."""
    with writing(copy):
        copy.touch(original.stat().st_mode & 0o777)


def free_name_beside(path: Path, word: str) -> Path:
    """Return the first of `name.word.ext`, `name.word-2.ext` and so on that isn't taken."""
    free, number = path.with_name(f"{path.stem}.{word}{path.suffix}"), 1
    while os.path.lexists(free):
        number += 1
        free = path.with_name(f"{path.stem}.{word}-{number}{path.suffix}")
    return free


def _replace_path(source: Path, target: Path) -> None:
    """Move `source` over `target`. Windows refuses while any reader has either open, so wait for a while."""
    for pause in _REPLACE_PAUSES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    source.replace(target)


def append_line(path: Path, line: bytes) -> None:
    """Add a line and flush it to the disk. The caller holds the file's lock."""
    with writing(path), path.open("a+b") as file:
        # A crash may have torn the last line; starting a new one keeps the damage to that line.
        if file.seek(0, os.SEEK_END):
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                line = b"\n" + line
        file.write(line + b"\n")
        file.flush()
        os.fsync(file.fileno())


def confined(path: Path, folder: Path) -> Path:
    """Return `path`, unless it leads out of `folder` by `..` or by a link."""
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        problem = f"This leads outside {folder}, so it is not followed. Put the real file or folder there."
        raise FileError("outside_project", path, None, problem)
    return path


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock file at `path`. Not re-entrant."""
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    with writing(path):
        try:
            lock.acquire(timeout=_LOCK_SECONDS, poll_interval=0.01)
        except Timeout:
            problem = f"Another process has held this lock for {_LOCK_SECONDS} s. Let it finish, or end it."
            raise FileError("lock_busy", path, None, problem) from None
    try:
        yield
    finally:
        lock.release()


def bundle_path(*parts: str) -> Path:
    """Return a path in the bundle: inside the wheel, or at the top of a checkout."""
    package = Path(__file__).resolve().parents[1]
    built = package / "bundle"
    return (built if built.is_dir() else package.parents[1]).joinpath(*parts)


def encoded_like(old_data: bytes, text: str, encoding: str) -> bytes:
    if old_data.startswith(codecs.BOM_UTF16_BE):  # Python's "utf-16" would write the other byte order.
        return codecs.BOM_UTF16_BE + text.encode("utf-16-be", "replace")
    return text.encode(encoding, "replace")


def _is_utf8(data: bytes, decoded: DecodedText) -> bool:
    return data.removeprefix(codecs.BOM_UTF8) == decoded.text.encode("utf-8", "replace")


def _refuse_conflict_markers(text: str, path: Path) -> None:
    start = f"\n{text}".find("\n<<<<<<< ")
    if start >= 0 and "\n>>>>>>> " in text[start:]:
        problem = (
            "Git left conflict markers here. Run `deepresearch merge`. Or keep one side, "
            "and delete the <<<<<<<, ======= and >>>>>>>."
        )
        raise FileError("merge_conflict", path, text.count("\n", 0, start) + 1, problem)

"""The manifest: the record in a project of what `install` wrote there."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import msgspec

from deepresearch.base.errors import FileError
from deepresearch.base.files import confined, write_atomic
from deepresearch.base.json_files import FORMAT, read_json, readable_json
from deepresearch.formats.settings_file import SettingEntry
from deepresearch.hosts.host import Setup
from deepresearch.hosts.table import HOSTS
from deepresearch.install.contents import LAUNCHER_FILES

MANIFEST = ".agents/deepresearch-install.json"
_PART = r"\w[\w.-]*"  # One part of a path, which can't be "..".


class Manifest(msgspec.Struct):
    format: int = FORMAT
    targets: list[str] = []
    allow_only: bool = False
    source: str | None = None  # What uv runs the program from, if it was never installed for good.
    files: dict[str, str] = {}  # The hash of each file, as we wrote it.
    folders: list[str] = []  # Those that we made.
    entries: list[SettingEntry] = []
    # By settings file, the keys of each object or list that we made. No keys stand for the file itself.
    containers: dict[str, list[tuple[str, ...]]] = {}


def read_manifest(project: Path) -> Manifest:
    path = confined(project / MANIFEST, project)
    fix = "Restore it from git, or delete it: the installed files then count as your own."
    manifest = read_json(path, Manifest, code="bad_manifest", fix=fix) or Manifest()
    if strays := list(_strays(manifest)):
        problem = f'This lists "{strays[0]}", which `install` never writes. {fix}'
        raise FileError("bad_manifest", path, None, problem)
    return manifest


def write_manifest(project: Path, manifest: Manifest) -> None:
    if manifest.targets or manifest.files or manifest.entries:
        write_atomic(project / MANIFEST, readable_json(manifest))
    else:
        (project / MANIFEST).unlink(missing_ok=True)


def _strays(manifest: Manifest) -> Iterator[str]:
    """Yield what we never write. A manifest may come with a stranger's repository, and we delete by it."""
    files, settings, top_folders = _our_places()
    yield from (name for name in manifest.targets if name not in HOSTS)
    yield from (name for name in manifest.files if not any(re.fullmatch(ours, name) for ours in files))
    for name in manifest.folders:
        top, *parts = name.split("/")
        if top not in top_folders or not all(re.fullmatch(_PART, part) for part in parts):
            yield name
    for entry in manifest.entries:
        if (entry.file, entry.keys) not in settings:
            yield f"{entry.file}: {'.'.join(entry.keys)}"
    for name, containers in manifest.containers.items():
        for keys in containers:
            if not any(file == name and ours[: len(keys)] == keys for file, ours in settings):
                yield f"{name}: {'.'.join(keys)}"


def _our_places() -> tuple[list[str], set[tuple[str, tuple[str, ...]]], set[str]]:
    """Return patterns for the files that any host gets, each setting's file and keys, and the top folders."""
    patterns, paths = [re.escape(name) for name in LAUNCHER_FILES], [MANIFEST]
    settings: set[tuple[str, tuple[str, ...]]] = set()
    for host in HOSTS.values():
        permissions = host.permissions(Setup())
        settings.update((file, host.server_keys) for file in host.server_files)
        settings.update(
            (entry.file, entry.keys) for entry in permissions.entries + host.editor_entries(Setup())
        )
        paths += [host.skills, *permissions.files]
        patterns += [rf"{re.escape(host.skills)}/{_PART}(/{_PART})+", *map(re.escape, permissions.files)]
        if host.agent_pattern:
            paths.append(host.agent_pattern)
            patterns.append(f"{re.escape(str(PurePosixPath(host.agent_pattern).parent))}/{_PART}")
    paths += [file for file, _ in settings]
    return patterns, settings, {path.split("/")[0] for path in paths if "/" in path}

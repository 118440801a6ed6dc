"""The files that the package writes: NumPy archives with a format number, and no pickle."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any
from uuid import uuid4
from zipfile import BadZipFile, ZipFile
from zlib import crc32

import numpy as np

FilePath = str | os.PathLike[str]
FORMAT_ENTRY = {"results": "cmdp_format", "agent": "cmdp_agent_format"}


def write_archive(path: FilePath, kind: str, version: int, arrays: dict[str, Any]) -> None:
    """Write at exactly ``path``, by a rename, so that a failure leaves any old file intact.

    A draft that a killed program left for this path is removed. Each draft has its own name, so
    two programs that save at once cannot mix their bytes.
    """
    for name, array in arrays.items():
        if np.asarray(array).dtype.hasobject:
            raise ValueError(f"{name} holds Python objects, and only plain arrays can be saved")
    entries: dict[str, Any] = arrays | {FORMAT_ENTRY[kind]: version}
    target = Path(path).resolve()
    prefix = f".cmdp-draft-{crc32(os.fsencode(target.name)):08x}-"
    for stale in target.parent.resolve(strict=True).glob(prefix + "*"):
        stale.unlink(missing_ok=True)
    draft = target.with_name(prefix + uuid4().hex)
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            np.savez(file, **entries)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read_archive(
    path: FilePath, kind: str, formats: Collection[int], needed: list[str]
) -> dict[str, Any]:
    """All arrays of a file of this ``kind``, in one of the ``formats``. It must hold ``needed``."""
    with open(path, "rb") as file:
        try:
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
            if broken := ZipFile(file).testzip():
                raise BadZipFile(f"{broken} fails its checksum")
            found = int(archive[FORMAT_ENTRY[kind]])
            if found in formats:
                return {name: archive[name] for name in {*needed, *archive}}
        except Exception as error:  # damage can trip any layer: zip, deflate or NumPy's header
            article = "an" if kind == "agent" else "a"
            raise ValueError(
                f"{path} is not {article} {kind} file, or is damaged: {error}"
            ) from None
    raise ValueError(f"{path} has {kind} format {found}, not {formats}: upgrade the package")

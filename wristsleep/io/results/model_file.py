"""A model as one file: a zip of `model.json` and NumPy arrays. Nothing in it is ever run."""

import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wristsleep.core.errors import WristsleepError
from wristsleep.core.model import Model
from wristsleep.core.settings import Settings
from wristsleep.io.config import settings_from
from wristsleep.io.results.outputs import provenance
from wristsleep.io.results.serialisation import json_text

FORMAT_VERSION = 1
BUNDLED = Path(__file__).parents[2] / "staging" / "bundled.model"

_HEADER = "model.json"
_FINGERPRINTS = "fingerprints"
_MOST_BYTES = 2**30
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(LookupError, TypeError, ValueError, MemoryError),
)


def write_model(model: Model, path: Path) -> None:
    """Write the file. Equal models give equal bytes."""
    record = provenance(
        FORMAT_VERSION, model=model.settings, network=model.network, smoothing=model.smoothing
    )
    facts = {name: getattr(model, name) for name in ("seed", "inputs", "signals", "stage_epochs")}
    facts["arrays"] = list(model.arrays)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(_member(_HEADER), json_text(record | facts))
        for name, array in (model.arrays | {_FINGERPRINTS: model.fingerprints}).items():
            with archive.open(_member(f"{name}.npy"), "w") as file:
                np.save(file, array, allow_pickle=False)


def read_model(path: Path | str | None = None) -> Model:
    """Read a model that `train` wrote; with no path, the bundled one."""
    path = BUNDLED if path is None else Path(path)
    try:
        with zipfile.ZipFile(path) as archive:
            return _model(archive, path)
    except (FileNotFoundError, IsADirectoryError):
        raise WristsleepError(
            f"{path} is not a file. Give the model that `wristsleep train` wrote."
        ) from None
    except _DAMAGE as error:
        raise _damaged(path, error) from None


def _model(archive: zipfile.ZipFile, path: Path) -> Model:
    if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
        raise ValueError("it expands to more than 1 GiB")
    header = json.loads(archive.read(_HEADER))
    if header["format_version"] > FORMAT_VERSION:
        raise WristsleepError(
            f"{path} has format version {header['format_version']}, which is newer than this "
            f"wristsleep reads ({FORMAT_VERSION}). Upgrade wristsleep, or train the model again."
        )
    try:
        settings = settings_from(Settings, header["settings"])
    except WristsleepError as error:
        raise _damaged(path, error) from None
    return Model(
        settings.model,
        settings.network,
        settings.smoothing,
        header["seed"],
        tuple(header["inputs"]),
        tuple(header["signals"]),
        tuple(header["stage_epochs"]),
        {name: _array(archive, name) for name in header["arrays"]},
        _array(archive, _FINGERPRINTS),
    )


def _array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    # Reading the whole member first checks its CRC before numpy believes its header.
    return np.lib.format.read_array(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)  # Its date is fixed.
    member.compress_type = zipfile.ZIP_DEFLATED
    return member


def _damaged(path: Path, cause: Exception) -> WristsleepError:
    return WristsleepError(
        f"{path} is damaged, or is not a wristsleep model ({cause}). "
        "Restore it, or run `wristsleep train` again."
    )

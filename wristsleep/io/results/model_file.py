"""A model as one file: a zip of `model.json` and NumPy arrays. Nothing in it is ever run."""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wristsleep.core.accuracy import HeldOutErrors, MeasureAccuracy, PredictionInterval
from wristsleep.core.errors import WristsleepError
from wristsleep.core.model import Adaptation, Arrays, Model
from wristsleep.core.settings import Settings
from wristsleep.core.version import __version__
from wristsleep.io.config import settings_from
from wristsleep.io.results.outputs import provenance
from wristsleep.io.results.serialisation import json_text

FORMAT_VERSION = 2
BUNDLED = Path(__file__).parents[2] / "staging" / "bundled.model"

_FORMAT_1 = Path(__file__).with_name("model_format_1.json")
_HEADER = "model.json"
_FINGERPRINTS = "fingerprints"
_ADAPTATION_ARRAYS = ("centre", "scale", "weights")
_MOST_BYTES = 2**30
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(LookupError, AttributeError, TypeError, ValueError, MemoryError),
)


def write_model(model: Model, path: Path) -> None:
    """Write the file. Equal models give equal bytes."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in _members(model, __version__):
            # A `ZipInfo` has a fixed date.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


@lru_cache(maxsize=4)
def model_digest(model: Model) -> str:
    """Return a short hash of a model's stored content, whichever release wrote it."""
    digest = hashlib.sha256()
    for _, content in _members(model, version=""):
        digest.update(content)
    return digest.hexdigest()[:16]


def load_model(model: Model | Path | str | None) -> Model:
    """Return the model that an argument names: itself, a file, or "bundled" (the default)."""
    return model if isinstance(model, Model) else read_model(model)


def read_model(path: Path | str | None = None) -> Model:
    """Read a model file.

    Parameters
    ----------
    path : Path or str, optional
        A file that `train` wrote. With none, or with "bundled" where no file has that name, the
        model that comes with wristsleep.

    Returns
    -------
    Model
        What `stage`, `evaluate` and `train` take as a model.

    Examples
    --------
    >>> wristsleep.read_model("bundled").settings.classifier
    'network'
    """
    bundled = path is None or (str(path) == "bundled" and not Path(path).is_file())
    path = BUNDLED if bundled else Path(str(path))
    try:
        with zipfile.ZipFile(path) as archive:
            return _model(archive, path)
    except (FileNotFoundError, IsADirectoryError):
        raise WristsleepError(
            f"{path} is not a file. Give the model that `wristsleep train` wrote."
        ) from None
    except _DAMAGE as error:
        raise _damaged(path, error) from None


def _members(model: Model, version: str) -> Iterator[tuple[str, bytes]]:
    record = provenance(
        FORMAT_VERSION, model=model.settings, network=model.network, smoothing=model.smoothing
    )
    facts = {name: getattr(model, name) for name in ("seed", "inputs", "signals", "stage_epochs")}
    facts |= {"wristsleep_version": version, "arrays": list(model.arrays)}
    facts["structure"] = model.structure
    facts["adaptations"] = [
        {"kind": each.kind, "inputs": each.inputs, "offset_weight": each.offset_weight}
        for each in model.adaptations
    ]
    facts["errors"] = model.errors
    yield _HEADER, json_text(record | facts).encode()
    for name, array in _all_arrays(model).items():
        content = io.BytesIO()
        np.save(content, array, allow_pickle=False)
        yield f"{name}.npy", content.getvalue()


def _all_arrays(model: Model) -> Arrays:
    adapted = {
        f"adaptations/{number}/{name}": getattr(adaptation, name)
        for number, adaptation in enumerate(model.adaptations)
        for name in _ADAPTATION_ARRAYS
    }
    return model.arrays | adapted | {_FINGERPRINTS: model.fingerprints}


def _model(archive: zipfile.ZipFile, path: Path) -> Model:
    if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
        raise ValueError("it expands to more than 1 GiB")
    header = json.loads(archive.read(_HEADER))
    if header["format_version"] > FORMAT_VERSION:
        raise WristsleepError(
            f"{path} has format version {header['format_version']}, which is newer than this "
            f"wristsleep reads ({FORMAT_VERSION}). Upgrade wristsleep, or train the model again."
        )
    if header["format_version"] == 1:
        header = _from_format_1(header)
    try:
        settings = settings_from(Settings, header["settings"])
    except WristsleepError as error:
        raise _damaged(path, error) from None
    model = Model(
        settings.model,
        settings.network,
        settings.smoothing,
        header["seed"],
        tuple(header["inputs"]),
        tuple(header["signals"]),
        tuple(header["stage_epochs"]),
        {name: _array(archive, name) for name in header["arrays"]},
        _array(archive, _FINGERPRINTS),
        header["structure"],
        tuple(_adaptation(archive, *numbered) for numbered in enumerate(header["adaptations"])),
        {kind: _errors(entry) for kind, entry in header["errors"].items()},
    )
    _require_numbers(model)
    return model


def _from_format_1(header: dict[str, Any]) -> dict[str, Any]:
    """Migrate a header, by stating what format 1 left to the code: its network and its decisions.

    It had no adaptations, and kept no record of its errors.
    """
    implied, settings = json.loads(_FORMAT_1.read_bytes()), header["settings"]
    return header | {
        "settings": settings | {"smoothing": settings["smoothing"] | implied["smoothing"]},
        "structure": implied["network"] if settings["model"]["classifier"] == "network" else {},
        "adaptations": [],
        "errors": {},
    }


def _adaptation(archive: zipfile.ZipFile, number: int, entry: dict[str, Any]) -> Adaptation:
    centre, scale, weights = (
        _array(archive, f"adaptations/{number}/{name}") for name in _ADAPTATION_ARRAYS
    )
    inputs = tuple(entry["inputs"])
    if {centre.shape, scale.shape} != {(len(inputs),)} or weights.shape != (len(inputs) + 1, 4):
        raise ValueError("an adaptation's arrays do not match its inputs")
    return Adaptation(
        entry["kind"], inputs, centre, scale, weights, _number(entry["offset_weight"])
    )


def _errors(entry: dict[str, Any]) -> HeldOutErrors:
    return HeldOutErrors(
        {name: MeasureAccuracy(**values) for name, values in entry["accuracy"].items()},
        {
            name: PredictionInterval(**{key: tuple(map(_number, fit[key])) for key in fit})
            for name, fit in entry["intervals"].items()
        },
    )


def _number(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(f"it holds {value} in place of a number")
    return value


def _require_numbers(model: Model) -> None:
    """Refuse weights that would make every probability NaN, and so every epoch Wake."""
    for name, array in _all_arrays(model).items():
        valid = np.isfinite(array)
        if name == "intercepts" and valid.any():  # Minus infinity marks a stage never seen.
            valid |= np.isneginf(array)
        if name.endswith("scale"):
            valid &= array > 0
        if not valid.all():
            raise ValueError(f"its array '{name}' holds {array[~valid][0]}")


def _array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    # Reading the whole member first checks its CRC before numpy believes its header.
    return np.lib.format.read_array(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)


def _damaged(path: Path, cause: Exception) -> WristsleepError:
    return WristsleepError(
        f"{path} is damaged, or is not a wristsleep model ({cause}). "
        "Restore it, or run `wristsleep train` again."
    )

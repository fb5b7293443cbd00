"""A wheel of the Eartune that is running, for a model's folder to carry."""

import base64
import hashlib
import importlib
import importlib.metadata
import zipfile
from pathlib import Path

PACKAGES = ("eartune", "eartune.data_io", "eartune.features", "eartune.models", "eartune.search")
SUFFIXES = (".py", ".conf", ".jinja", ".typed")
TAG = "py3-none-any"


def write_wheel(folder: Path) -> Path:
    """Write the wheel into a folder, and return its path.

    It is made from the installed files, since their source may be gone. It declares no
    dependencies: those of the whole product would bring TensorFlow and Optuna to every server.
    """
    files = _installed_files()
    distribution = importlib.metadata.distribution("eartune")
    # MLflow reuses an environment whose requirements read the same, so the name tells the code.
    digest = hashlib.sha256(b"".join(files.values())).hexdigest()[:12]
    version = f"{distribution.version.partition('+')[0]}+predict.g{digest}"
    metadata = {
        "Metadata-Version": "2.4",
        "Name": "eartune",
        "Version": version,
        "Requires-Python": distribution.metadata["Requires-Python"],
    }
    format_ = {
        "Wheel-Version": "1.0",
        "Generator": "eartune",
        "Root-Is-Purelib": "true",
        "Tag": TAG,
    }
    info = f"eartune-{version}.dist-info"
    files[f"{info}/METADATA"] = _headers(metadata)
    files[f"{info}/WHEEL"] = _headers(format_)
    for name in "entry_points.txt", "licenses/LICENSE":
        files[f"{info}/{name}"] = (distribution.read_text(name) or "").encode()
    record = [f"{name},sha256={_hash(content)},{len(content)}\n" for name, content in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()

    path = folder / f"eartune-{version}-{TAG}.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return path


def _installed_files() -> dict[str, bytes]:
    """By their paths in a wheel. In an editable install, each package has its own folder."""
    files = {}
    for package in PACKAGES:
        root = Path(importlib.import_module(package).__path__[0])
        for path in root.rglob("*"):
            if path.suffix in SUFFIXES:
                name = Path(*package.split("."), path.relative_to(root)).as_posix()
                files[name] = path.read_bytes()
    return dict(sorted(files.items()))


def _headers(fields: dict[str, str]) -> bytes:
    return "".join(f"{name}: {value}\n" for name, value in fields.items()).encode()


def _hash(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()

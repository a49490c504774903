"""The code that an exported folder carries, where Transformers has no such architecture."""

import hashlib
import re
from pathlib import Path
from typing import Any

from transformers.dynamic_module_utils import get_relative_import_files

from ..checkpoint import portable_metadata
from ..model import Transformer
from ..modeling import NormtxConfig, NormtxForCausalLM

PACKAGE = Path(__file__).parents[1]
AUTO_MAP = {
    "AutoConfig": "modeling.NormtxConfig",
    "AutoModelForCausalLM": "modeling.NormtxForCausalLM",
}


def wrapped(model: Transformer) -> Any:
    origin = {"metadata": portable_metadata(model), "characters": model.characters}
    theirs = NormtxForCausalLM(NormtxConfig(origin, auto_map=AUTO_MAP))
    theirs.model.load_state_dict(model.state_dict())
    theirs.generation_config.use_cache = False
    return theirs.eval()


def as_part_of_folder(code: str) -> str:
    """A user's file imports the package. In the folder it must import the folder's copy."""
    code = re.sub(r"(?m)^import normtx$", "from . import interface as normtx", code)
    code = re.sub(r"(?m)^import normtx as ", "from . import interface as ", code)
    code = re.sub(r"(?m)^from normtx import ", "from .interface import ", code)
    code = re.sub(r"(?m)^from normtx\.(\w+) import ", r"from .\1 import ", code)
    if found := re.search(r"(?m)^\s*(import|from) normtx\b.*", code):
        raise ValueError(
            f"an exported folder cannot have `{found[0].strip()}`; use `import normtx`"
        )
    return code


def code_for(extras: list[Path]) -> dict[str, bytes]:
    """Each file's name and content. Transformers finds the others by modeling.py's imports."""
    modeling = PACKAGE / "modeling.py"
    paths = [modeling, *map(Path, get_relative_import_files(modeling))]
    files = {path.name: path.read_bytes() for path in paths}
    if extras:
        files["interface.py"] = (PACKAGE / "__init__.py").read_bytes()
        files["modeling.py"] += b"\n\n# The user's own placements and norms\n"
        files["modeling.py"] += b"from .interface import add_placement\n"
    for number, path in enumerate(extras, 1):
        code = as_part_of_folder(path.read_text(encoding="utf-8"))
        files[f"extra_{number}.py"] = code.encode()
        files["modeling.py"] += f"from .extra_{number} import __name__ as _\n".encode()
    return files


def checksum(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def check_code(folder: Path, checksums: dict[str, str]) -> None:
    """Import runs none of a folder's code, so it could not follow a change to it."""
    for name, exported in checksums.items():
        path = folder / Path(name).name
        if path.exists() and checksum(path.read_bytes()) != exported:
            raise ValueError(f"{path} was changed after the export, and normtx cannot follow that")

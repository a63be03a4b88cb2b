"""Packages that only one part needs, kept beside the peers' environments."""

import shutil
import subprocess
import sys
from pathlib import Path


def install_extras(part: str) -> Path:
    """Installs requirements-PART.txt once, without dependencies, and returns the folder."""
    folder = Path(sys.prefix).parent / part / "packages"
    wanted, present = Path(__file__).with_name(f"requirements-{part}.txt"), folder / "installed.txt"
    if not present.exists() or present.read_text() != wanted.read_text():
        shutil.rmtree(folder, ignore_errors=True)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
        subprocess.run([*pip, "--target", str(folder), "--requirement", str(wanted)], check=True)
        shutil.copy(wanted, present)
    return folder

"""The emulated Hopper's descriptors, swizzles, fragments and E4M3 against CUTLASS, evaluated on the host."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from extras import install_extras
from longhaul import FIXTURES, ROOT
from verdicts import Verdicts

REFERENCE = FIXTURES / "reference" / "cutlass" / "layouts.txt"
EMULATOR = [ROOT / "tests" / "emulator" / name for name in ("arithmetic.c", "layout_cases.c", "layouts.c")]


def evaluate() -> list[str]:
    packages = install_extras("cutlass")
    cuda = packages / "nvidia" / "cu13" / "include"
    headers = [packages / "cutlass_library" / "source" / "include", cuda, cuda / "cccl"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([os.environ.get("CC", "cc"), "-c", f"-I{ROOT}", *EMULATOR], cwd=folder, check=True)
        compiler = [os.environ.get("CXX", "c++"), "-std=c++17", f"-I{ROOT}"]
        sources = [Path(__file__).with_name("cutlass_layouts.cpp"), *Path(folder).glob("*.o")]
        subprocess.run(
            [*compiler, *(f"-isystem{path}" for path in headers), *sources], cwd=folder, check=True
        )
        return subprocess.check_output([Path(folder, "a.out")], text=True).splitlines()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write-references", action="store_true", help="remake the committed digests")
    write = parser.parse_args().write_references
    cases = [line.split() for line in evaluate()]
    verdicts = Verdicts()
    for kind in dict.fromkeys(case[0] for case in cases):
        own = [case for case in cases if case[0] == kind]
        values, wrong = sum(int(case[1]) for case in own), sum(int(case[-1]) for case in own)
        verdicts.add(not wrong, kind, f"{wrong} of {values} values differ, in {len(own)} cases")
    text = "".join(" ".join(case[:-1]) + "\n" for case in cases)
    if write:
        REFERENCE.parent.mkdir(exist_ok=True)
        REFERENCE.write_text(text)
    verdicts.add(REFERENCE.read_text() == text, "committed digests", str(REFERENCE.relative_to(ROOT)))
    verdicts.exit()


if __name__ == "__main__":
    main()

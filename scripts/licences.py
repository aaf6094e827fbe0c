"""Gathers and checks the licences of the libraries that a package carries.

    licences.py gather PREFIX LICENCES FILE...    for these files, named within a conda prefix
    licences.py check PACKAGE                     for an unpacked package

Each library has a folder in licences/, with its terms and an about.txt of "Field: value" lines.
"""

import json
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

# SPDX's names. Users must be able to replace a library under the LGPL, and to get its source.
ALLOWED = {
    *("0BSD", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "HPND", "IJG", "MIT", "ZPL-2.1"),
    *("Zlib", "zlib-acknowledgement", "LGPL-2.1-or-later", "LGPL-3.0-or-later"),
    "LicenseRef-MicrosoftVisualCpp2015-2022Runtime",
}
SHARED_LIBRARY = re.compile(r".*\.(dll|so(\.\d+)*)", re.IGNORECASE)
OUR_OWN = re.compile(r"sfumo\w*\.dll|_native\.abi3\.so|libolder_runtime-sfumo\.so")


def library_name(file: Path) -> str:
    """libz.so.1 and libz-sfumo.so.1 are both libz."""
    return re.split(r"-sfumo|\.", file.name)[0]


def source_address(recipe: Path, version: str) -> str:
    """The source that conda-forge built, by its recipe."""
    files = recipe / "recipe.yaml", recipe / "meta.yaml"
    text = "".join(file.read_text() for file in files if file.exists())
    address = re.search(r"url: (.+)", re.sub(r"\$?{{ version }}", version, text))
    digest = re.search(r"sha256: (\w+)", text)
    if not address or not digest or "patches:" in text:
        sys.exit(f"{recipe} does not lead to one unchanged source")
    return f"{address[1]} (SHA-256 {digest[1]})"


def gather(prefix: Path, licences: Path, files: set[str]) -> None:
    for record in prefix.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if not (owned := files.intersection(package["files"])):
            continue
        info = Path(package["extracted_package_dir"], "info")
        folder = licences / f"{package['name']}-{package['version']}"
        folder.mkdir(parents=True)
        if (info / "licenses").is_dir():
            shutil.copytree(info / "licenses", folder, dirs_exist_ok=True)
        about = {
            "Licence": package.get("license", ""),
            "Libraries": " ".join(sorted(library_name(Path(file)) for file in owned)),
            "Built-by": f"conda-forge, as {record.stem}",
        }
        if "LGPL" in about["Licence"]:
            about["Source"] = source_address(info / "recipe", package["version"])
        (folder / "about.txt").write_text("".join(f"{k}: {v}\n" for k, v in about.items()))


def faults_of(package: Path) -> Iterator[str]:
    files = [file for file in package.rglob("*") if SHARED_LIBRARY.fullmatch(file.name)]
    carried = {library_name(file) for file in files if not OUR_OWN.fullmatch(file.name)}
    covered: set[str] = set()
    for folder in sorted(package.rglob("licences/*/")):
        if not (folder / "about.txt").exists():
            yield f"{folder.name} has no about.txt"
            continue
        about = dict(re.findall(r"^(\S+): (.*)", (folder / "about.txt").read_text(), re.MULTILINE))
        licence, libraries = about.get("Licence", ""), set(about.get("Libraries", "").split())
        covered |= libraries
        if not ALLOWED.issuperset(re.split(" AND | OR ", licence)):
            yield f"{folder.name} is under '{licence}', which is not allowed"
        texts = [file for file in folder.iterdir() if not re.search(r"^about|\.tar\.", file.name)]
        if not any(file.is_file() and file.stat().st_size for file in texts):
            yield f"{folder.name} lacks the text of its licence"
        if "LGPL" in licence and not (libraries and libraries <= carried):
            yield f"{folder.name} is under the LGPL, so it must be a shared library"
        if "LGPL" in licence and not ("Source" in about or any(folder.glob("*.orig.tar.*"))):
            yield f"{folder.name} is under the LGPL, so its source must go with it"
    for name in sorted(carried - covered):
        yield f"{name} has no licence"


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["gather", prefix, licences, *files]:
            gather(Path(prefix), Path(licences), set(files))
        case ["check", package]:
            sys.exit("\n".join(f"{package}: {fault}" for fault in faults_of(Path(package))) or None)
        case _:
            sys.exit(__doc__)

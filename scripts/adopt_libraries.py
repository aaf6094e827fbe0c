"""adopt_libraries.py PREFIX ROOT NAME... copies libraries, and all that they need, to ROOT/lib.

The copies have names of their own, so that none is mistaken for the system's or another wheel's,
and they need nothing newer than the manylinux_2_28 systems have.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import licences
from elftools.elf.elffile import ELFFile

SYSTEM = re.compile(r"(lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)|ld-linux.*)\.so\.\d")
NEWEST = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}

# All that the codecs ask of a newer C++ runtime. An older one has condition_variable::wait() as an
# earlier version, and cmake/libraries/older_runtime.c has the others.
STAND_INS = {
    "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE",
    "_ZSt28__throw_bad_array_new_lengthv",
    "__extendhfdf2",
}


def run(*words: str | Path) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def private_name(name: str) -> str:
    return name.replace(".so", "-sfumo.so", 1)


def is_too_new(version: str) -> bool:
    family, _, number = version.rpartition("_")
    return family in NEWEST and tuple(map(int, number.split("."))) > NEWEST[family]


def forget_new_versions(library: Path) -> None:
    """The loader insists on each listed version, used or not. So list an old one in its place."""
    with library.open("r+b") as file:
        table = ELFFile(file).get_section_by_name(".gnu.version_r")
        start = table["sh_offset"]
        for provider, listed in table.iter_versions():
            versions = list(listed)
            old = next(version for version in versions if not is_too_new(version.name))
            at = start + provider["vn_aux"]
            for version in versions:
                if is_too_new(version.name):
                    version.entry.update({key: old[key] for key in ("vna_hash", "vna_name")})
                    file.seek(at)
                    file.write(table.structs.Elf_Vernaux.build(version.entry))
                at += version["vna_next"]
            start += provider["vn_next"]


def suit_older_runtime(library: Path) -> None:
    imports = re.findall(r"(\S+)@(\S+)", run("nm", "--dynamic", "--undefined-only", library))
    if not (newer := {symbol for symbol, version in imports if is_too_new(version)}):
        return
    if lacking := newer - STAND_INS:
        sys.exit(f"{library.name} needs what older systems lack: {' '.join(sorted(lacking))}")
    run("patchelf", *(word for name in newer for word in ("--clear-symbol-version", name)), library)
    forget_new_versions(library)
    run("patchelf", "--add-needed", private_name("libolder_runtime.so"), library)


def adopt(original: Path, folder: Path, originals: set[Path]) -> Path:
    copy = folder / private_name(run("patchelf", "--print-soname", original))
    if copy.exists():
        return copy
    originals.add(original.resolve())
    shutil.copy(original, copy)
    run("strip", copy)
    for name in run("patchelf", "--print-needed", copy).split():
        if not SYSTEM.fullmatch(name):
            needed = adopt(original.with_name(name), folder, originals)
            run("patchelf", "--replace-needed", name, needed.name, copy)
    run("patchelf", "--set-soname", copy.name, copy)
    run("patchelf", "--set-rpath", "$ORIGIN", copy)
    suit_older_runtime(copy)
    return copy


def main(prefix: Path, root: Path, names: list[str]) -> None:
    originals: set[Path] = set()
    for name in names:
        link = root / "lib" / f"lib{name}.so"
        link.symlink_to(adopt(prefix / "lib" / link.name, link.parent, originals).name)
    licences.gather(
        prefix, root / "licences", {str(file.relative_to(prefix)) for file in originals}
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), sys.argv[3:])

"""What is installed: the wheel, and the C libraries. The slow tests need a build without sanitizers."""

import os
import re
import shlex
import shutil
import sys
import zipfile

import pytest
from installing import check_pip_install, output_of
from support import BUILD, ROOT, run_command

import planish

MOST_LIBRARY_BYTES = 4_000_000
# Names that Planish uses inside. A program may have its own.
OWN_NAMES = """
#include <stdlib.h>
void arena_create(void) { abort(); }
void pool_create(void) { abort(); }
"""


def exported_symbols(*arguments):
    symbols = output_of("nm", "--extern-only", "--defined-only", "--format=just-symbols", *arguments).split()
    return {symbol for symbol in symbols if not symbol.startswith("__odr_asan")}


def test_the_libraries_export_the_header_and_nothing_else():
    declared = set(re.findall(r"^\w.*\b(planish_\w+)\(", (ROOT / "include" / "planish.h").read_text(), re.MULTILINE))
    assert exported_symbols("--dynamic", BUILD / "libplanish.so") == declared
    assert exported_symbols(BUILD / "libplanish.a") == declared
    assert exported_symbols("--dynamic", BUILD / "python" / "planish" / "_native.abi3.so") == {"PyInit__native"}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has since been moved."""
    first = tmp_path_factory.mktemp("installed") / "first"
    output_of("cmake", "--install", BUILD, "--strip", "--prefix", first)
    return first.rename(first.with_name("moved"))


@pytest.fixture
def sources(tmp_path):
    """Those of a program outside the checkout."""
    (tmp_path / "own.c").write_text(OWN_NAMES)
    return [shutil.copy(ROOT / "examples" / "run.c", tmp_path), tmp_path / "own.c"]


def check_program(path, kind, **variables):
    assert ("libplanish.so" in output_of("readelf", "--dynamic", path)) == (kind == "shared")
    assert output_of(path, cwd=ROOT, env=variables).startswith("1 with probability")


def test_cmake_installs_only_what_is_ours(prefix):
    names = {path.name for path in prefix.rglob("*") if path.is_file()}
    assert {"planish", "planish.h", "libplanish.a", "libplanish.so", "planish.pc", "planish.1"} <= names
    assert all("planish" in name for name in names)


@pytest.mark.slow
def test_the_library_is_small_and_needs_only_the_c_library(prefix):
    (library,) = prefix.rglob("libplanish.so")
    assert library.stat().st_size < MOST_LIBRARY_BYTES
    needed = re.findall(r"NEEDED.*\[(lib\w+)", output_of("readelf", "--dynamic", library))
    assert set(needed) == {"libc", "libm"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["shared", "static"])
def test_a_program_builds_through_pkg_config(prefix, sources, tmp_path, kind):
    (description,) = prefix.rglob("planish.pc")
    static = ["--static"] if kind == "static" else []
    environment = os.environ | {"PKG_CONFIG_PATH": str(description.parent)}
    flags = output_of("pkg-config", *static, "--cflags", "--libs", f"planish = {planish.__version__}", env=environment)
    output_of("cc", *sources, *static, *shlex.split(flags), "-o", tmp_path / "digit")
    check_program(tmp_path / "digit", kind, LD_LIBRARY_PATH=description.parents[1])


@pytest.mark.slow
@pytest.mark.usefixtures("sources")
def test_a_program_builds_through_cmake(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(digit C)
        find_package(planish {planish.__version__} REQUIRED)
        foreach(kind shared static)
          add_executable(${{kind}} run.c own.c)
          target_link_libraries(${{kind}} PRIVATE planish::${{kind}})
        endforeach()""")
    output_of("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path / "build")
    for kind in ("shared", "static"):
        check_program(tmp_path / "build" / kind, kind)


def test_the_man_page_is_well_formed_and_holds_all_the_help(prefix):
    page = prefix / "share/man/man1/planish.1"
    output_of("mandoc", "-Tlint", "-Wwarning", page)
    shown = " ".join(re.sub(".\b", "", output_of("mandoc", "-Tascii", "-Owidth=1000", page)).split())
    overview = run_command("--help").stdout
    commands = re.findall(r"^  ([a-z]+)  ", overview, re.MULTILINE)
    assert {"run", "convert"} <= set(commands)
    lines = "".join([overview, *(run_command(command, "--help").stdout for command in commands)]).splitlines()
    for line in lines:
        assert " ".join(re.sub(r"^[A-Z][a-z ]+:", "", line).split()) in shown
    terms = [line for line in lines if re.match(r"  (?!planish )\S", line)]
    assert page.read_text().count(".TP\n") == len(terms), "two spaces must part each term from its text"


@pytest.mark.slow
def test_the_sdist_gives_a_wheel_that_passes_its_audits_and_works(tmp_path):
    output_of(ROOT / "tools" / "dist", sys.executable, tmp_path)
    (wheel,) = tmp_path.glob("planish-*-cp311-abi3-manylinux*.whl")
    with zipfile.ZipFile(wheel) as archive:
        sizes = {entry.filename: entry.file_size for entry in archive.infolist() if not entry.is_dir()}
    assert {"planish/_native.pyi", "planish/py.typed"} <= set(sizes)
    assert [name for name in sizes if ".so" in name] == ["planish/_native.abi3.so"]
    assert max(sizes.values()) < MOST_LIBRARY_BYTES
    for ending in ("man1/planish.1", "licenses/LICENSE", "libjson-c-dev/copyright", "libxxhash-dev/copyright"):
        assert any(name.endswith(ending) for name in sizes), ending
    check_pip_install(wheel, tmp_path)

"""Install bayesrace with pip, and use it read-only, from an empty folder, with no C compiler.

    python tests/install.py wheel|git PYTHON_VERSION

`make test-install` runs this. It takes minutes and needs the package index, so pytest does not.
A git install gets the last commit, and a wheel the working tree.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
UV = ROOT / ".uv/bin/uv"
RESULTS = ("report.html", "comparison.csv", "rule-breaking.csv", "logical-breaking-joint/fit.nc")

# Runs in the installed interpreter. Its arguments are the version and the models to expect.
CHECK_INSTALL = """
import shutil, sys
from pathlib import Path
import bayesrace as br

version, *names = sys.argv[1:]
assert sys.version.startswith(version + "."), sys.version
assert not any(map(shutil.which, ["cc", "gcc", "g++", "clang", "clang++"]))
package = Path(br.__file__).parent
assert package.is_relative_to(sys.prefix), package
try:
    (package / "written").touch()
except PermissionError:
    pass
else:
    sys.exit("The install is writable.")
assert names and br.model_names() == names, br.model_names()
for name in names:
    assert br.Model.load(name).name == name
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        sys.exit(f"{command} exited with {done.returncode}:\n{done.stdout}\n{done.stderr}")
    return done.stdout


def build_wheel(folder):
    # uv builds it from the source archive, so this tests that as well.
    run(UV, "build", "--python", sys.executable, "--out-dir", folder, ROOT)
    (wheel,) = folder.glob("*.whl")
    return wheel


def install(source, version, folder):
    venv = folder / "venv"
    requirement = {
        "wheel": lambda: build_wheel(folder / "dist"),
        "git": lambda: f"git+{ROOT.as_uri()}",
    }[source]()
    run(UV, "venv", "--no-project", "--seed", "--link-mode", "copy", "--python", version, venv)
    # Only wheels, since building anything else might use this machine's compiler.
    run(venv / "bin/pip", "install", "--no-compile", "--only-binary", ":all:", requirement)
    run("chmod", "-R", "a-w", venv)
    return venv


def use(venv, version, folder):
    home, empty = folder / "home", folder / "empty"
    home.mkdir()
    empty.mkdir()
    # Root ignores permission bits unless it gives up the capability to.
    confined = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    # Where these are set, OpenBLAS needs them to compute correctly.
    settings = [f"{name}={value}" for name, value in os.environ.items() if "OPENBLAS" in name]
    bare = ["env", "-i", f"HOME={home}", f"PATH={venv / 'bin'}", *settings]
    as_user = [*confined, *bare] if os.geteuid() == 0 else bare

    names = sorted(path.stem for path in (ROOT / "models").glob("*.toml"))
    run(*as_user, "python", "-c", CHECK_INSTALL, version, *names, cwd=empty)
    printed = run(*as_user, "bayesrace", "demo", cwd=empty)
    assert "logical-breaking-joint wins" in printed, printed
    for name in RESULTS:
        assert (empty / "demo-results" / name).stat().st_size, name
    assert any(home.rglob("*posterior_*.nbc")), "The kernels were not cached in the home folder."
    return len(names)


def main(source, version):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        count = use(install(source, version, folder), version, folder)
    print(f"Installed from {source} on Python {version}: {count} models load, and the demo runs.")


if __name__ == "__main__":
    main(*sys.argv[1:])

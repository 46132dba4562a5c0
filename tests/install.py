"""Install bayesrace with pip, and use it read-only, from an empty folder, with no C compiler.

`make test-install` runs this. It takes minutes and needs the package index, so pytest does not.
A git install gets the last commit, and a wheel the working tree.

Dependencies and compiling take most of the time. So each Python's second install replaces
bayesrace alone and keeps the home folder's caches, and the two Pythons run at once.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
UV = ROOT / ".uv/bin/uv"
# The orders differ, so that each source is tried once in a new environment with empty caches.
INSTALLS = {"3.12": ("wheel", "git"), "3.13": ("git", "wheel")}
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


def install(requirement, venv):
    run("chmod", "-R", "u+w", venv)
    # pip would otherwise keep an install that has the same version.
    run(venv / "bin/pip", "uninstall", "--yes", "bayesrace")
    # Only wheels, since building anything else might use this machine's compiler.
    run(venv / "bin/pip", "install", "--no-compile", "--only-binary", ":all:", requirement)
    run("chmod", "-R", "a-w", venv)


def use(venv, version, home, empty):
    home.mkdir(exist_ok=True)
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


def try_python(version, requirements, folder):
    venv = folder / "venv"
    run(UV, "venv", "--no-project", "--seed", "--link-mode", "copy", "--python", version, venv)
    for source in INSTALLS[version]:
        start = time.perf_counter()
        install(requirements[source], venv)
        count = use(venv, version, folder / "home", folder / source)
        print(
            f"Installed from {source} on Python {version}: {count} models load, and the demo runs "
            f"({time.perf_counter() - start:.0f} s).",
            flush=True,
        )


def main():
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
        folder = Path(name).resolve()
        requirements = {"wheel": build_wheel(folder / "dist"), "git": f"git+{ROOT.as_uri()}"}
        for attempt in [pool.submit(try_python, v, requirements, folder / v) for v in INSTALLS]:
            attempt.result()


if __name__ == "__main__":
    main()

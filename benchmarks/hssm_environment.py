"""An environment for HSSM alone, made on first use."""

import subprocess
import sys
from pathlib import Path

# Without a floor on Numba, uv backtracks to a beta.
_REQUIREMENTS = ("hssm==0.5.0", "nutpie>=0.16.10,<0.17", "numba>=0.68")
_FOLDER = Path(__file__).parent / ".hssm"
_UV = Path(__file__).parents[1] / ".uv/bin/uv"
_TIMEOUT = 900


def hssm_python():
    python, record = _FOLDER / "bin" / "python", _FOLDER / "requirements.txt"
    wanted = "\n".join(_REQUIREMENTS)
    if record.exists() and record.read_text() == wanted:
        return python
    print(f"Installing HSSM in {_FOLDER}", file=sys.stderr)
    _run(sys.executable, "-m", "venv", "--clear", _FOLDER)
    (_FOLDER / ".gitignore").write_text("*\n")
    _run(_UV, "pip", "install", "--quiet", "--python", python, *_REQUIREMENTS)
    record.write_text(wanted)
    return python


def _run(*command):
    subprocess.run(command, check=True, stdout=sys.stderr, timeout=_TIMEOUT)

"""The tracedb binary, whose path is the script's first argument."""

import json
import subprocess
import sys
from typing import Any


def tracedb(*words: str) -> Any:
    ran = subprocess.run([sys.argv[1], "--json", *words], capture_output=True, check=False)
    assert ran.returncode < 2, ran.stderr
    return json.loads(ran.stdout)

"""Running a script in a new Python process, in which any warning is an error."""

import os
import subprocess
import sys


def python(script, folder, **env):
    command = [sys.executable, "-W", "error", "-c", script]
    done = subprocess.run(command, cwd=folder, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done

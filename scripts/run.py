"""Run `humandiff` from a checkout, installing what it needs first: python scripts/run.py generate PROMPT -o OUT"""

import signal
import subprocess
import sys

from environment import prepare

if __name__ == "__main__":
    python = prepare("training" if sys.argv[1:2] in (["dataset"], ["train"], ["evaluate"]) else "")
    with subprocess.Popen([python.parent / "humandiff", *sys.argv[1:]]) as command:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the command itself, which cleans up
    sys.exit(command.returncode)

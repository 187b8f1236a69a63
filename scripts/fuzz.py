"""Run the property tests with many more examples, and new ones each time, under a cap on memory.

python scripts/fuzz.py [TIMES] [PYTEST ARGUMENTS]
"""

import os
import resource
import sys
from pathlib import Path

import pytest

MOST_MEMORY = 6 * 2**30  # bytes, of which torch and the model take about half

if __name__ == "__main__":
    times, *arguments = sys.argv[1:] or ["100"]
    os.environ["HUMANDIFF_FUZZ_TIMES"] = times
    os.chdir(Path(__file__).parents[1])
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    files = ["tests/test_reader_properties.py", "tests/test_geometry_properties.py", "tests/test_serve.py"]
    sys.exit(pytest.main([*files, "-m", "hypothesis", *arguments]))

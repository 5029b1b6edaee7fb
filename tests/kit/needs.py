"""Programs that a test needs but a user's machine may lack."""

import os
import shutil

import pytest


def missing(what):
    """Skip the test, except in CI, which must run everything."""
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide {what}")
    pytest.skip(f"needs {what}")


def program(name):
    return shutil.which(name) or missing(name)

"""Builds the Python library as a wheel, and installs it away from the checkout."""

import shutil
import sys
from pathlib import Path

from bench.lab.system import ROOT, Word, run


def install_package(directory: Path) -> Path:
    """Returns the directory to put on PYTHONPATH."""
    source = shutil.copytree(ROOT / "clients" / "python", directory / "source")
    packages = directory / "site-packages"
    run(sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-index", "--no-deps",
        "--no-cache-dir", "--target", packages, source)
    shutil.rmtree(source)
    return packages


def install_driver(directory: Path) -> list[Word]:
    driver = shutil.copy(Path(__file__).with_name("driver.py"), install_package(directory))
    return [sys.executable, driver]

"""Builds the Ruby library as a gem, and installs it away from the checkout."""

import shutil
from pathlib import Path

from bench.lab.system import ROOT, Word, run


def install_package(directory: Path) -> list[Word]:
    """Copies these scripts into `directory`, and returns a command that runs Ruby with the gem."""
    gem = directory / "pgreshard.gem"
    run("gem", "build", "pgreshard.gemspec", "--output", gem, directory=ROOT / "clients" / "ruby")
    environment: list[Word] = ["env", f"GEM_HOME={directory / 'gems'}", "LC_ALL=C.UTF-8"]
    run(*environment, "gem", "install", "--local", "--no-document", gem)
    shutil.copytree(Path(__file__).parent, directory, dirs_exist_ok=True)
    return [*environment, "ruby"]


def install_driver(directory: Path) -> list[Word]:
    return [*install_package(directory), directory / "driver.rb"]

"""Packs the Node library, and installs the tarball away from the checkout."""

import shutil
from pathlib import Path

from bench.lab.system import ROOT, Word, run

NPM_OPTIONS = ("--prefer-offline", "--no-audit", "--no-fund")


def install_package(directory: Path) -> Path:
    """Returns an application's directory, which has the package and the scripts of this one."""
    source = shutil.copytree(ROOT / "clients" / "node", directory / "source",
                             ignore=shutil.ignore_patterns("node_modules", "dist", "*.tgz"))
    run("npm", "ci", *NPM_OPTIONS, directory=source)
    run("npm", "pack", "--pack-destination", directory, directory=source)
    shutil.rmtree(source)
    application = directory / "application"
    shutil.copytree(Path(__file__).parent, application)
    (application / "package.json").write_text('{"private": true, "type": "module"}')
    run("npm", "install", *NPM_OPTIONS, *directory.glob("*.tgz"), directory=application)
    return application


def install_driver(directory: Path) -> list[Word]:
    return ["node", install_package(directory) / "driver.js"]

"""Runs benchmarks on throwaway servers, and prints a Markdown table."""

import argparse
import importlib
import os
import pkgutil
import sys
from contextlib import ExitStack

from . import benchmarks
from .lab.results import format_table_header, format_table_row
from .lab.system import Failure
from .lab.trials import Lab

MODULES = {name.replace("_", "-"): importlib.import_module(f"{benchmarks.__name__}.{name}")
           for _, name, _ in pkgutil.iter_modules(benchmarks.__path__)}


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:16}{module.__doc__}" for name, module in MODULES.items())
    parser = argparse.ArgumentParser("./dev bench", description=__doc__,
                                     epilog=f"benchmarks:\n{listing}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    parser.add_argument("--scale", type=float, default=1, help="of the data and the work; try 0.01")
    parser.add_argument("--rounds", type=int, help="default: 3, and more for pause and fence")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(MODULES):
        parser.error(f"no benchmark {', '.join(unknown)}; there are {', '.join(MODULES)}")
    if arguments.scale <= 0 or (arguments.rounds is not None and arguments.rounds < 1):
        parser.error("--scale and --rounds must be above 0")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    with ExitStack() as stack:
        lab = Lab(stack, arguments.scale, arguments.rounds)
        version = lab.source.admin.value("SHOW server_version")
        print(f"PostgreSQL {version}, {os.cpu_count()} cores, scale {arguments.scale:g}.\n"
              "Median (least-most); ratio is baseline / pgreshard.\n")
        print(format_table_header(), flush=True)
        for name in arguments.names or MODULES:
            for result in MODULES[name].run(lab):
                print(format_table_row(result.cells()), flush=True)


try:
    main()
except Failure as failure:
    sys.exit(f"error: {failure}")
except KeyboardInterrupt:
    sys.exit(130)

"""Time wristsleep beside its peers, and print Markdown tables.

python scripts/benchmark.py [AREA ...]
"""

import argparse
import compileall
import importlib
import logging
import os
import platform
from pathlib import Path

from benchmarks.harness import markdown

import wristsleep
from wristsleep.core.version import __version__


def main() -> None:
    """Run the chosen areas, or all of them."""
    modules = sorted((Path(__file__).parent / "benchmarks").glob("[a-z]*.py"))
    areas = [module.stem for module in modules if "\ndef run(" in module.read_text("utf-8")]
    parser = argparse.ArgumentParser(description="Time wristsleep beside its peers.")
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"any of: {', '.join(areas)}")
    chosen = parser.parse_args().areas or areas
    for unknown in set(chosen) - set(areas):
        parser.error(f"there is no area '{unknown}'; choose from {', '.join(areas)}")
    logging.getLogger("wristsleep").setLevel(logging.ERROR)
    # As an installation would have, whether or not Python may write bytecode here.
    compileall.compile_dir(Path(wristsleep.__file__).parent, quiet=1)
    print(
        f"wristsleep {__version__}, Python {platform.python_version()}, "
        f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores"
    )
    for area in chosen:
        print(f"\n## {area}\n")
        for line in markdown(importlib.import_module(f"benchmarks.{area}").run()):
            print(line, flush=True)


if __name__ == "__main__":
    main()

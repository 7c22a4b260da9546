"""`neuroevo list`"""

import argparse
import inspect

from neuroevo import strategy_factory, strategy_names
from neuroevo_experiments._data.catalogue import dataset_names
from neuroevo_experiments._study.study import built_in_studies


def run(arguments: argparse.Namespace) -> int:
    print("Strategies")
    for name in strategy_names():
        summary = (inspect.getdoc(strategy_factory(name)) or "").partition("\n")[0]
        print(f"  {name:<20} {summary}")
    print("\nData sets\n  " + ", ".join(dataset_names()))
    print("\nStudies (each is a file that you can copy)")
    for name, path in built_in_studies().items():
        print(f"  {name:<20} {path}")
    return 0

"""The command-line arguments that choose cases by name."""

import argparse


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "filters",
        nargs="*",
        metavar="FILTER",
        help="run the cases whose name contains any of these, such as 'axis 0' or 'scatter'",
    )


def admit(options: argparse.Namespace, name: str) -> bool:
    return not options.filters or any(text in name for text in options.filters)

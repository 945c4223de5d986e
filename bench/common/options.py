"""Value parsers for argparse."""

import argparse
import fnmatch
from collections.abc import Callable, Sequence


def make_subset_parser(choices: Sequence[str]) -> Callable[[str], list[str]]:
    """Returns a parser for a comma-separated list of `choices`, in which `*` is a wildcard."""

    def expand_pattern(pattern: str) -> list[str]:
        if not (names := fnmatch.filter(choices, pattern)):
            raise argparse.ArgumentTypeError(f"'{pattern}' is not one of {', '.join(choices)}")
        return names

    return lambda text: [name for pattern in text.split(",") for name in expand_pattern(pattern)]


def parse_positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive integer")
    return int(text)

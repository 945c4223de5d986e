"""Prints the result of a check."""

from collections.abc import Sequence


def print_result(name: str, errors: Sequence[str], summary: str) -> bool:
    """Returns true if there are no `errors`."""
    lines = [f"{'FAIL' if errors else 'ok  '} {name}: {summary}", *(f"       {error}" for error in errors[:10])]
    if len(errors) > 10:
        lines.append(f"       and {len(errors) - 10} more")
    print("\n".join(lines), flush=True)
    return not errors

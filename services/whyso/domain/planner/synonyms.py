"""Other names for the values that exports commonly hold."""

import tomllib
from collections.abc import Iterator, Sequence
from importlib.resources import files

_KINDS = tomllib.loads((files(__package__) / "synonyms.toml").read_text("utf-8")).values()


def synonyms(column: set[str], values: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each further name, with its value. `column` holds the words of the column's names."""
    for kind in _KINDS:
        if column.isdisjoint(kind["columns"]):
            continue
        groups = [group.split(", ") for group in kind["names"]]
        names = {name.strip("[]"): group for group in groups for name in group}
        for value in values:
            yield from ((name, value) for name in names.get(value.lower(), ()) if name[0] != "[")

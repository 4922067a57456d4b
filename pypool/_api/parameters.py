"""How every layer, of the core or of a dialect, is pickled and copied."""

from __future__ import annotations

from typing import Any


class Parameters:
    """A base for dataclasses. Their state is their public attributes, without the last pass."""

    def __post_init__(self) -> None:
        # The last forward pass, with its arrays of any library. Each kind of layer has its record.
        self._saved: Any = None

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, object]) -> None:
        # Not through __init__, which a user's subclass may give other arguments.
        for name, value in state.items():
            setattr(self, name, value)
        self.__post_init__()

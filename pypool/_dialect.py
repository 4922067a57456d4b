"""What the Caffe and Paddle dialects share: options, and the handling of a layer's fields."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from ._api.parameters import Parameters
from ._spec.operations import Operation, Options

MAX = Options(Operation.EXTREMUM, omit_nan=True, fill_lowest=True)
PADDED_AVERAGE = Options(Operation.AVERAGE, count_padding=True)


@dataclass(eq=False, repr=False)
class Configured(Parameters):
    """Fields are public attributes. They are translated once, and again after an assignment."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settings = self._translate()

    def _translate(self) -> Any:
        """Check the fields, and turn them into what the core takes."""
        raise NotImplementedError

    @cached_property
    def _settings(self) -> Any:
        return self._translate()

    def __setattr__(self, name: str, value: Any) -> None:
        self.__dict__[name] = value
        if name[0] != "_":
            self.__dict__.pop("_settings", None)

    def __repr__(self) -> str:
        """The first field, which says what the layer does, and any others that are set."""
        values = [(field, repr(getattr(self, field.name))) for field in fields(self)]
        shown = [
            f"{field.name}={value}"
            for number, (field, value) in enumerate(values)
            if number == 0 or value != repr(field.default)
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

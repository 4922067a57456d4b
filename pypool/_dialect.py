"""What the Caffe and Paddle dialects share: options, and the handling of a layer's fields."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Generic, TypeVar

from ._api.parameters import Parameters
from ._spec.operations import Average, Extremum, Missing, Operation, Options

# In both frameworks NaN never wins a maximum, and a window without a winner gives the lowest value.
MAX = Options(
    Operation.EXTREMUM, missing=Missing(omit_nan=True), extremum=Extremum(fill_lowest=True)
)
PADDED_AVERAGE = Options(Operation.AVERAGE, average=Average(count_padding=True))

Settings = TypeVar("Settings")


@dataclass(eq=False, repr=False)
class Configured(Parameters, Generic[Settings]):
    """A layer whose fields are public attributes, which `_translate` turns into `_settings`.

    Assigning to a public attribute discards the settings, and the next use translates them again.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settings = self._translate()

    def _translate(self) -> Settings:
        """Check the fields, and turn them into what the core takes."""
        raise NotImplementedError

    @cached_property
    def _settings(self) -> Settings:
        return self._translate()

    def __setattr__(self, name: str, value: object) -> None:
        self.__dict__[name] = value
        if not name.startswith("_"):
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

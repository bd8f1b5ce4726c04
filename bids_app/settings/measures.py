"""The [measures] tables: columns derived from a clinical score before and after treatment."""

from typing import Literal, Self

from pydantic import Field, model_validator

from bids_app.settings.sample import Subset
from bids_app.settings.section import Section


class Measure(Section):
    """A derived column, which any formula, subset or prediction target can name."""

    kind: Literal["baseline", "change", "improvement", "residual", "response"] = Field(
        description="The score before; after minus before; (before - after) / before; after, less "
        "its regression on before; or 1 for a large enough fall and 0 otherwise."
    )
    before: str = Field(description='The column of baseline scores, such as "bdi_pre".')
    after: str | None = Field(None, description="The column of follow-up scores.")
    subset: Subset = Field(
        {},
        description='Who has the measure, as in { group = "patient" }; by default everyone in the '
        "tables, scanned or not. Only they can be dropouts or enter a residual's regression.",
    )
    fall: float = Field(
        0.5, gt=0, le=1, description="The least fall that is a response, as a share of baseline."
    )
    dropouts: Literal["nonresponder", "exclude"] | None = Field(
        None,
        description="The response of someone with a baseline score but no follow-up. "
        "Needed if there is such a person.",
    )

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if self.after is None and self.kind != "baseline":
            raise ValueError(f'kind "{self.kind}" needs follow-up scores. Name them as after.')
        if self.after == self.before:
            raise ValueError("before and after name the same column. Name two.")
        if self.kind != "response" and (self.dropouts or self.fall != 0.5):
            raise ValueError('fall and dropouts belong to kind = "response". Remove them.')
        return self

"""The [group.regions] and [group.region_tests] tables."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from bids_app.settings.sample import MapSample
from bids_app.settings.section import Section


class Region(Section):
    """A sphere, a mask, or the significant clusters of a whole-brain test."""

    center: tuple[float, float, float] | None = Field(
        None, description="A sphere's centre, in mm in the space of the maps."
    )
    radius: PositiveFloat = Field(6.0, description="The sphere's radius in mm.")
    mask: str | None = Field(
        None, description="A NIfTI mask in the space of the maps, relative to the study file."
    )
    value: int | None = Field(None, description="The region's number in a mask that has several.")
    clusters: str | None = Field(
        None, description="A whole-brain test. Each of its significant clusters becomes a region."
    )
    contrast: str | None = Field(
        None, description="The contrast whose clusters are taken; by default the one analysed."
    )

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if [self.center, self.mask, self.clusters].count(None) != 2:
            raise ValueError("a region needs exactly one of center, mask and clusters.")
        if self.value is not None and self.mask is None:
            raise ValueError("value applies to a mask alone. Remove it.")
        if self.contrast is not None and self.clusters is None:
            raise ValueError("contrast applies to clusters alone. Remove it.")
        return self


class RegionTest(MapSample):
    """A test of one number a person and region."""

    regions: list[str] = Field([], description="The regions tested; by default all.")
    summary: Literal["mean", "eigenvariate"] = Field(
        "mean", description="How a region's voxels become one number a person."
    )
    method: Literal["regression", "bend", "mediation"] = Field(
        "regression",
        description="Linear regression, percentage-bend correlation with the formula's one term, "
        "or mediation of the term's effect by a model parameter.",
    )
    signal: str | None = Field(
        None,
        description="A second contrast. Its value in the same region is the formula's `signal`, "
        'as in the moderation test "signal * anhedonia".',
    )
    mediator: str | None = Field(None, description="The model parameter that may mediate.")
    condition: str | None = Field(None, description="The condition whose parameter mediates.")
    bootstraps: int = Field(5000, ge=200, le=100_000, description="Resamples for mediation.")

    @model_validator(mode="after")
    def _keys_suit_the_method(self) -> Self:
        if (self.method == "mediation") != (self.mediator is not None):
            raise ValueError('method = "mediation" and mediator go together. Give both or neither.')
        if self.condition is not None and self.mediator is None:
            raise ValueError("condition picks a mediator's values. Name maps with contrasts.")
        if self.signal is not None and self.method != "regression":
            raise ValueError('signal needs method = "regression". Remove one of them.')
        return self

"""The [group] table."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from bids_app.errors import suggestion
from bids_app.settings.regions import Region, RegionTest
from bids_app.settings.sample import MapSample
from bids_app.settings.section import Section

Tail = Literal["both", "positive", "negative"]
LARGEST_CLUSTER_P = 0.05


class MapTest(MapSample):
    """A whole-brain test."""

    tail: Tail | None = Field(None, description="This test's sidedness, if not that of [group].")
    within: str | None = Field(None, description="A sphere or mask region to search alone.")


class Inference(Section):
    """How a map is estimated and thresholded."""

    estimator: Literal["ols", "flame1"] = Field(
        "ols", description="Least squares, or mixed effects that weigh first-level variances."
    )
    tail: Tail = Field("both", description="The signs of effect that are looked for.")
    cluster_p: float = Field(
        0.001, description="The voxel p that forms clusters; half in each tail when two-sided."
    )
    cluster_z: float | None = Field(
        None, ge=1.6, le=8, description="The z that forms clusters, in place of cluster_p."
    )
    connectivity: Literal[6, 18, 26] = Field(
        18, description="A voxel's neighbours: by face (6), also edge (18), also corner (26)."
    )
    random_field: Literal["spm", "fsl"] = Field(
        "spm", description="Whose smoothness estimate and formulas give p_fwe and q_fdr."
    )
    significance: Literal["permutation", "mass", "fwe", "fdr"] = Field(
        "permutation",
        description="What makes a cluster significant: the permutation p of its size or of its "
        "mass, the random-field p, or the topological FDR q.",
    )
    alpha: float = Field(0.05, gt=0, lt=0.5, description="The corrected level of significance.")
    permutations: int = Field(
        5000, ge=0, le=1_000_000, description="Random rearrangements; 0 for no permutation test."
    )
    rearrangement: Literal["auto", "shuffle", "flip"] = Field(
        "auto",
        description="Whether residuals are shuffled between people or flipped in sign. "
        "By default only two groups of one size are shuffled. Means and FLAME1 always flip.",
    )
    tfce: bool = Field(False, description="Also write TFCE scores and their corrected p.")
    voxel_fdr: bool = Field(False, description="Also write each voxel's FDR q.")

    @field_validator("cluster_p")
    @classmethod
    def _is_a_small_probability(cls, p: float) -> float:
        if not 1e-15 <= p <= LARGEST_CLUSTER_P:
            raise ValueError(
                f"{p:g} is not a p between 1e-15 and {LARGEST_CLUSTER_P}. "
                "Give a p such as 0.001, or give a z as cluster_z."
            )
        return p

    @model_validator(mode="after")
    def _can_be_computed(self) -> Self:
        if self.cluster_z is not None and self.cluster_p != Inference().cluster_p:
            raise ValueError("cluster_p and cluster_z both set the threshold. Remove one.")
        needed = self.tfce or self.significance in ("permutation", "mass")
        if needed and (self.permutations + 1) * self.alpha < 1:
            raise ValueError(
                f"{self.permutations} permutations cannot give a p of {self.alpha}. Use more."
            )
        if self.tfce and self.estimator == "flame1":
            raise ValueError('tfce is not available with FLAME1. Set estimator = "ols".')
        return self


class Group(Inference):
    """Tests across people."""

    min_coverage: float = Field(
        0.5,
        ge=0,
        le=1,
        description="The run stops if the voxels that everyone has are a smaller share than this "
        "of a region, or of the voxels that most people have.",
    )
    tests: dict[str, MapTest] = Field(
        {"mean": MapTest()}, description="Whole-brain tests by name; by default the mean."
    )
    regions: dict[str, Region] = Field({}, description="Regions by name.")
    region_tests: dict[str, RegionTest] = Field(
        {}, description="Tests of regions by name; by default the mean of each region."
    )

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        fixed = [name for name, region in self.regions.items() if region.clusters is None]
        for name, test in self.tests.items():
            _check_name(f"tests.{name}.within", test.within, fixed, "sphere or mask")
        for name, region in self.regions.items():
            _check_name(f"regions.{name}.clusters", region.clusters, list(self.tests), "test")
        for name, region_test in self.region_tests.items():
            if not self.regions:
                raise ValueError(f"region_tests.{name} has no region. Add [group.regions.NAME].")
            for wanted in region_test.regions:
                _check_name(f"region_tests.{name}.regions", wanted, list(self.regions), "region")
        return self

    def inference(self, test: MapTest) -> Inference:
        """Return the settings on which one test's maps depend."""
        shared = {name: getattr(self, name) for name in Inference.model_fields}
        return Inference(**shared | {"tail": test.tail or self.tail})


def _check_name(key: str, name: str | None, known: list[str], kind: str) -> None:
    if name is not None and name not in known:
        remedy = suggestion(name, known) if known else "Define it."
        raise ValueError(f'{key}: there is no {kind} "{name}". {remedy}')

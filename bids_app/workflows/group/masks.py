"""The voxels that a group test covers."""

from pathlib import Path

import numpy as np

from bids_app.arrays import Bools
from bids_app.dataset.derivatives import Json
from bids_app.dataset.person_maps import Grid, read_region_mask
from bids_app.errors import DataError, MissingInputError, listing
from bids_app.glm.regions import sphere
from bids_app.workflows.group.plan import Plan
from bids_app.workflows.job import Job


def person_masks(job: Job, plan: Plan, grid: Grid) -> Bools:
    """Return people x the grid: the voxels that each has in every session analysed."""
    masks = np.stack([grid.read(path) > 0 for path in plan.files(job.output_dir, "mask")])
    return np.logical_and.reduce(masks.reshape(len(plan.maps), -1, *grid.shape), axis=1)


def region_inputs(job: Job, name: str) -> tuple[object, Path | None]:
    """Return what a sphere or mask depends on: its settings and any file."""
    region = job.study.group.regions[name]
    path = job.config.parent / region.mask if region.mask else None
    if path and not path.is_file():
        raise MissingInputError(
            f"{job.config}: [group.regions.{name}]: there is no mask at {path}. "
            "Give its path from the study file's folder."
        )
    return region.model_dump(exclude={"mask"}), path


def region_voxels(job: Job, name: str, grid: Grid) -> Bools:
    """Return the voxels of a sphere or mask region."""
    region, (_, path) = job.study.group.regions[name], region_inputs(job, name)
    if path:
        return read_region_mask(path, region.value, grid)
    assert region.center is not None
    return sphere(region.center, region.radius, grid.shape, grid.affine)


def coverage(job: Job, plan: Plan, masks: Bools, wanted: Bools, what: str) -> Json:
    """Report how much of `wanted` everyone has, and who lacks the rest; refuse too little."""
    inside = masks[:, wanted]
    lacking = dict(zip(plan.maps, (~inside).sum(axis=1).tolist(), strict=True))
    worst = sorted(filter(lacking.get, lacking), key=lambda who: -lacking[who])
    shared, total = int(inside.all(axis=0).sum()), int(wanted.sum())
    if not total:
        raise DataError(
            f"{plan.place}: {what} holds no voxel of the maps. Check its place, size and space."
        )
    if not shared or shared < job.study.group.min_coverage * total:
        raise DataError(
            f"{plan.place}: only {shared} of the {total} voxels of {what} are in everyone's brain "
            f"mask. Most are lacking in {listing((f'{who} ({lacking[who]})' for who in worst), 5)}."
            " Check their preprocessing, leave them out, or lower group.min_coverage."
        )
    return {
        "voxels": shared,
        "of": total,
        "share": shared / total,
        "lacking": {who: lacking[who] for who in worst},
    }

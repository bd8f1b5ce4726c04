"""rlfmri installed outside the checkout."""

import os
import shutil
import subprocess
import sys

import cmdstanpy
import pytest

from bids_app.fitting.toolchain import compiler
from tests.choices import read_tsv
from tests.shared import REPOSITORY

pytestmark = pytest.mark.acceptance


def call(*command, cwd, check=True, **environment):
    clean = {
        name: value for name, value in os.environ.items() if name not in ("CMDSTAN", "PYTHONPATH")
    }
    result = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=clean | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert not (check and result.returncode), result.stderr
    return result


@pytest.fixture
def source(tmp_path):
    """A git repository of the files that this checkout would commit."""
    listed = call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=REPOSITORY)
    for name in listed.stdout.splitlines():
        if (REPOSITORY / name).is_file():
            (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, tmp_path / "source" / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in ["init"], ["add", "."], [*identity, "commit", "--message", "All files"]:
        call("git", *command, cwd=tmp_path / "source")
    return tmp_path / "source"


def install(requirement, source):
    """Return the commands' folder of a new environment, with the source then removed."""
    folder = source.parent
    call(sys.executable, "-m", "venv", "env", cwd=folder)
    call(
        "env/bin/pip",
        "install",
        "--no-compile",
        "--constraint",
        source / "constraints.txt",
        requirement,
        cwd=folder,
    )
    shutil.rmtree(source)
    return folder / "env" / "bin"


def assert_found(study, criterion):
    group = study / "derivatives/rlfmri/group"
    assert criterion in read_tsv(group / "task-bandit_comparison.tsv")
    assert read_tsv(next(group.glob("*predictionError_desc-mean_clusters.tsv")))[
        "significant"
    ].any()


def test_a_wheel_runs_the_demo_by_mcmc(source, tmp_path):
    call(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", cwd=source)
    commands = install(next((tmp_path / "dist").glob("*.whl")), source)
    compiler()
    result = call(
        commands / "rlfmri-tools", "demo", "my demo", cwd=tmp_path, CMDSTAN=cmdstanpy.cmdstan_path()
    )
    assert "group.html" in result.stdout
    assert_found(tmp_path / "my demo", "group_rhat")


def test_from_a_git_url_and_without_cmdstan_em_runs_and_mcmc_says_what_it_needs(source, tmp_path):
    commands = install(f"git+{source.as_uri()}", source)
    bare = {"cwd": tmp_path, "HOME": str(tmp_path / "home"), "PATH": str(commands)}
    call(commands / "rlfmri-tools", "demo", "demo", "--people", 12, **bare)
    assert_found(tmp_path / "demo", "rounds")
    refused = call(
        commands / "rlfmri-tools",
        "demo",
        "demo",
        "--people",
        12,
        "--method",
        "mcmc",
        check=False,
        **bare,
    )
    assert refused.returncode == 66
    assert "rlfmri-tools install-cmdstan" in refused.stderr
    assert "Traceback" not in refused.stderr

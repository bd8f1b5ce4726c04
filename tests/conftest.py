import pytest

from bids_app.fitting.mcmc import Machine


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    """One place for compiled kernels, so that none is built twice in a worker."""
    return Machine(tmp_path_factory.mktemp("work"))

"""Installing CmdStan, with the downloads replaced."""

import pytest

from bids_app.errors import RlfmriError
from bids_app.fitting import toolchain


@pytest.fixture
def calls(tmp_path, monkeypatch):
    made = []
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "absent"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(toolchain, "HOME", tmp_path)
    monkeypatch.setattr(toolchain, "_run", made.append)
    monkeypatch.setattr(toolchain, "compiled_hierarchy", lambda cache: cache)
    return made


@pytest.mark.parametrize("manager", ["micromamba", "mamba", "conda"])
def test_cmdstan_comes_from_conda_forge_where_it_can(manager, calls, tmp_path):
    (tmp_path / manager).touch(0o755)
    toolchain.install()
    ((program, *arguments),) = calls
    assert program == str(tmp_path / manager)
    assert {"conda-forge", "--override-channels", str(tmp_path / "conda")} <= set(arguments)


def test_otherwise_cmdstanpy_installs_it_or_the_failure_is_explained(calls, monkeypatch):
    for works in True, False:
        monkeypatch.setattr(
            toolchain.cmdstanpy, "install_cmdstan", lambda *_, works=works, **__: works
        )
        if works:
            toolchain.install()
        else:
            with pytest.raises(RlfmriError, match="micromamba"):
                toolchain.install()
    assert not calls


def test_a_kernel_is_compiled_once(tmp_path):
    first = toolchain.compiled_kernel("int one(void) { return 1; }", tmp_path)
    built = first.stat().st_mtime_ns
    assert (
        toolchain.compiled_kernel("int one(void) { return 1; }", tmp_path).stat().st_mtime_ns
        == built
    )
    assert toolchain.compiled_kernel("int one(void) { return 2; }", tmp_path) != first

import os
from pathlib import Path

import pytest

os.environ.update(
    WANDB_MODE="offline",
    WANDB_ERROR_REPORTING="false",
    HF_HUB_DISABLE_TELEMETRY="1",
    OMP_NUM_THREADS="1",
    TOKENIZERS_PARALLELISM="false",
)


@pytest.fixture(scope="session")
def real_data():
    """A folder of real benchmark rows, laid out like `data_dir`. None of them ships with the project."""
    folder = os.environ.get("FINSWEEP_TEST_DATA")
    if not folder:
        pytest.skip("set FINSWEEP_TEST_DATA to a folder of real benchmark rows")
    return Path(folder).resolve()


@pytest.fixture
def offline(monkeypatch):
    """Models and data sets that are not cached are out of reach."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def pytest_runtest_setup(item):
    if item.get_closest_marker("slurm") and not os.environ.get("FINSWEEP_TEST_SLURM"):
        pytest.skip("run by `make test-slurm`, on a private cluster")

import pytest
from huggingface_hub import constants
from support.data_files import build_all


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch, tmp_path):
    """An empty download cache and no network."""
    monkeypatch.setattr(constants, "HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "hf" / "token"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.delenv("HF_TOKEN", raising=False)


@pytest.fixture
def data_dir(tmp_path):
    return build_all(tmp_path / "data")

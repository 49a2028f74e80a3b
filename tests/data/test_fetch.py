import hashlib
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, hf_hub_url
from support.data_files import convfinqa_row, finqa_row, save

from finsweep.config.data import DataConfig
from finsweep.data import benchmark_inputs, load_benchmark
from finsweep.errors import Unavailable, UserError

CFG = DataConfig()
FINQA = "/czyssrs/FinQA/0f16e2867befa6840783e58be38c9efb9229d742/dataset/test.json"
CONVFINQA = "/czyssrs/ConvFinQA/cf3eed2d5984960bf06bb8145bcea5e80b0222a6/data.zip"
MATH = "6e4ed1a2a79af7d8630a6b768ec859cb5af4d3be"


@pytest.fixture
def home(monkeypatch):
    """GitHub and the Hub on loopback, serving `files`."""
    state = SimpleNamespace(files={}, asked=[], cut=0, refusal=(404, "EntryNotFound"))

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = self.path.partition("?")[0]
            state.asked.append(path)
            body = state.files.get(path, b"")
            self.send_response(200 if body else state.refusal[0])
            if not body:
                self.send_header("X-Error-Code", state.refusal[1])
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("X-Repo-Commit", MATH)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD()[state.cut :])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        for name in ("FINSWEEP_GITHUB_URL", "HF_ENDPOINT"):
            monkeypatch.setenv(name, url)
        assert hf_hub_url("a/b", "c", endpoint=url).startswith(url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield state
        server.shutdown()


def test_a_pinned_file_is_downloaded_once(home):
    home.files[FINQA] = json.dumps([finqa_row(1)]).encode()
    (path,) = benchmark_inputs("finqa", CFG)["files"]
    assert path.read_bytes() == home.files[FINQA]
    assert len(load_benchmark("finqa", CFG).problems) == 1
    assert home.asked == [FINQA]


def test_a_file_is_taken_from_an_archive(home):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("data/dev.json", json.dumps([convfinqa_row(1)]))
        archive.writestr("data/dev_turn.json", "not this one")
        archive.writestr("__MACOSX/data/._dev.json", "nor this")
    home.files[CONVFINQA] = buffer.getvalue()
    assert len(load_benchmark("convfinqa", CFG).problems) == 2


def test_a_broken_download_is_not_kept(home):
    home.files[FINQA], home.cut = json.dumps([finqa_row(1)]).encode(), 10
    with pytest.raises(Unavailable, match="broke off"):
        load_benchmark("finqa", CFG)
    home.cut = 0
    assert load_benchmark("finqa", CFG).problems


def test_the_hub_gives_only_the_files_of_the_split(home):
    listing = {
        "id": "x/y",
        "sha": MATH,
        "siblings": [{"rfilename": "README.md"}, {"rfilename": "test.jsonl"}],
    }
    home.files[f"/api/datasets/HuggingFaceH4/MATH-500/revision/{MATH}"] = json.dumps(listing).encode()
    row = {"unique_id": "m", "problem": "1 + 1?", "answer": "2"}
    home.files[f"/datasets/HuggingFaceH4/MATH-500/resolve/{MATH}/test.jsonl"] = json.dumps(row).encode()
    assert [problem.gold for problem in load_benchmark("math500", CFG).problems] == ["2"]
    assert not any("README" in path for path in home.asked)
    home.asked.clear()
    assert load_benchmark("math500", CFG).problems
    assert not home.asked


@pytest.mark.parametrize("name", ["finqa", "math500"])
def test_a_set_out_of_reach_says_how_to_get_it(home, name):
    with pytest.raises(Unavailable, match=rf"download failed.*get it from https://.*<data_dir>/{name}"):
        load_benchmark(name, CFG)
    assert len(home.asked) == 1  # no retries


def test_a_gated_set_says_how_to_get_access(home, monkeypatch):
    with pytest.raises(Unavailable, match="gated: accept its terms"):
        load_benchmark("docmath_simplong", CFG)
    assert not home.asked
    monkeypatch.setenv("HF_TOKEN", "made-up")
    home.refusal = (403, "GatedRepo")
    with pytest.raises(Unavailable, match="gated: accept its terms"):
        load_benchmark("gpqa_diamond", CFG)


def test_a_set_in_data_dir_is_never_completed_from_its_home(home, tmp_path):
    save(tmp_path / "finqa/dataset/test.json", [finqa_row(1)])
    save(tmp_path / "finqa/code/evaluate/test.json", [{"other": 1}])
    save(tmp_path / "convfinqa/train.json", [convfinqa_row(1)])
    assert len(load_benchmark("finqa", CFG, data_dir=tmp_path).problems) == 1
    with pytest.raises(Unavailable, match=r"dev\.json\) is not available: there is no such file"):
        load_benchmark("convfinqa", CFG, data_dir=tmp_path)
    with pytest.raises(UserError, match="data_dir is not a folder"):
        load_benchmark("finqa", CFG, data_dir=tmp_path / "typo")
    assert not home.asked


def test_offline_and_private_sets():
    with pytest.raises(Unavailable, match="HF_HUB_OFFLINE"):
        load_benchmark("finqa", CFG)
    with pytest.raises(Unavailable, match="CCC is private"):
        load_benchmark("compliance", CFG)

"""One file is enough to add an algorithm, a stage or a launcher to the package."""

import subprocess
import sys

FILES = {
    "algorithms/plain.py": """
from finsweep.algorithms.grpo import GRPO

class Plain(GRPO):
    flavour: str = "vanilla"
""",
    "launch/executors/paper.py": """
from finsweep.launch.executor import Executor

class Paper(Executor):
    launchers, ranks, side_by_side = ("paper",), 1, 1
    submit = poll = close = print

    def preview(self, jobs):
        yield f"{len(jobs)} jobs for {self.settings['tray']}, ending in {jobs[-1].config.algo.flavour}"
""",
    "stages/digest.py": """
from finsweep.stages.base import RunStage

class Digest(RunStage):
    def make(self, context, work):
        return {"seed": context.cfg.seed}
""",
    "conf/algo/plain.yaml": "name: plain",
    "conf/hydra/launcher/paper.yaml": "tray: the top tray",
}
PROGRAM = """
from pathlib import Path
from finsweep import algorithms, stages
from finsweep.launch import executors

for package in (algorithms, stages, executors):
    package.__path__.append(str(Path(*package.__name__.split(".")[1:]).absolute()))

from finsweep.cli import main
from finsweep.config.root import Config
from finsweep.launch.job import Job
from finsweep.launch.worker import Worker
from finsweep.stages.digest import Digest

main(["train", "model=tiny", "limit=4", "algo=plain", "hydra/launcher=paper", "dry_run=true", "-cd", "conf"])
settings = Config(seed=7, wandb={"mode": "disabled"}).model_dump(mode="json")
Job(method="m", seed=7, folder="out/jobs/m", settings=settings, stages=[Digest.new("digest", {})]).save()
job = Job.load(Path("out/jobs/m"))
print(Worker(job).run().state, job.stages[0].key[:7], job.store.record(job.stages[0])["result"])
"""


def test_nothing_else_has_to_name_them(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, text=True)
    assert "3 jobs for the top tray, ending in vanilla" in printed
    assert printed.endswith("done digest/ {'seed': 7}\n")

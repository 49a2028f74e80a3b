"""TRL's DPO trainer, reading the prompt of each pair once."""

from typing import Any

import trl

from finsweep.models.matmul import fast_cpu_matmul
from finsweep.trainers.shared import SharesPrompts


class DPOTrainer(SharesPrompts, trl.DPOTrainer):
    """Takes TRL's arguments and makes TRL's updates. `share_prompts=False` runs TRL's own passes."""

    def __init__(self, *args: Any, share_prompts: bool = True, **kwargs: Any) -> None:
        self.share_prompts = share_prompts
        super().__init__(*args, **kwargs)
        self._start_sharing()

    def _precompute_ref_logps(self, *args: Any, **kwargs: Any) -> Any:
        self._start_sharing()  # TRL's constructor calls this.
        with fast_cpu_matmul():
            return super()._precompute_ref_logps(*args, **kwargs)

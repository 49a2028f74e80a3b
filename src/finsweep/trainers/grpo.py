"""TRL's GRPO trainer, reading each prompt once."""

from typing import Any

import trl


class GRPOTrainer(trl.GRPOTrainer):
    def __init__(self, *args: Any, share_prompts: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.share_prompts = share_prompts

"""What the drop-in trainers have in common."""

from typing import Any

from finsweep.models.matmul import fast_cpu_matmul
from finsweep.models.sharing import can_share, share_scoring


class SharesPrompts:
    """Comes before one of TRL's trainers among a class's bases."""

    share_prompts: bool
    """False where the caller turned sharing off, or it would not be exact for the model."""
    model: Any
    ref_model: Any
    accelerator: Any

    def train(self, *args: Any, **kwargs: Any) -> Any:
        with fast_cpu_matmul():
            return super().train(*args, **kwargs)  # type: ignore[misc]

    def _start_sharing(self) -> None:
        models = [self.accelerator.unwrap_model(m) for m in (self.model, self.ref_model) if m is not None]
        self.share_prompts = self.share_prompts and all(map(can_share, models))
        if self.share_prompts:
            for model in models:
                share_scoring(model)

"""A local model that replies to chats."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from finsweep.config.training import ModelConfig, PromptConfig
from finsweep.llm import Reply
from finsweep.models.generation import Sampler, complete
from finsweep.models.loading import load_encoder, load_model

Chat = Sequence[dict[str, str]]


class ChatModel:
    def __init__(self, folder: Path, cfg: ModelConfig) -> None:
        # This format lets a reasoning model's template open its `<think>` block.
        self._encoder = load_encoder(folder, cfg, PromptConfig(format="dianjin"))
        self._model = load_model(folder, cfg)

    def reply(
        self, chats: Sequence[Chat], seeds: Sequence[int], max_tokens: int, temperature: float, top_p: float
    ) -> Iterator[tuple[int, Reply]]:
        """Each chat's index and reply, as they finish. A chat that does not fit is refused."""
        encoder = self._encoder
        fitting = []
        for index, chat in enumerate(chats):
            ids = encoder.chat(chat)
            if len(ids) + max_tokens <= encoder.window:
                fitting.append((index, ids))
            else:
                need = f"{len(ids):,} + {max_tokens:,} tokens"
                yield index, Reply(None, error=f"too long: {need} exceed the window of {encoder.window:,}")
        if not fitting:
            return
        sampler = Sampler(max_tokens, tuple(encoder.stop_ids), temperature, top_p=top_p)
        prompts = [ids for _, ids in fitting]
        for at, new in complete(self._model, prompts, [seeds[index] for index, _ in fitting], sampler):
            index, ids = fitting[at]
            yield index, Reply(encoder.decode(new), None, encoder.cut_off(new), len(ids), len(new))

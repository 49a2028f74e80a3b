# The schema's defaults: SmolLM2-135M-Instruct with LoRA, sized for two CPU cores.
name: HuggingFaceTB/SmolLM2-135M-Instruct

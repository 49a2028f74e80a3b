# DianJin-R1-Data. The paper's teacher is DeepSeek-R1, its verifier GPT-4o, and its solvers
# Llama-3.1-8B-Instruct and Qwen2.5-7B-Instruct. Three tries are the paper's; open_share is our choice.
recipe: dianjin
filters:
  min_tokens: 15     # paper
  ambiguity: choice  # paper: CFLUE only

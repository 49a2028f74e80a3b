# DianJin-R1's released corpus. Its private CCC rows are missing, and its RL rows were not released:
# the CFLUE training questions that the corpus lacks stand in for them.
mix:
  dianjin_cflue_mcq: 1
  dianjin_cflue_oe: 1
  dianjin_finqa: 1
rl_mix:
  cflue_rest: 1

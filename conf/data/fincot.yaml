# Fin-o1's released corpus: its SFT split for SFT, and its RL split for RL.
mix:
  fincot: 1

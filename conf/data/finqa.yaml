# FinQA, with traces written from its gold programs.
mix:
  finqa: 1

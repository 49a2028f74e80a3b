# TAT-QA, with traces written from its derivations.
mix:
  tatqa: 1

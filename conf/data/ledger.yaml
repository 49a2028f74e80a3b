# Generated questions about small financial statements. Needs no download.
mix:
  ledger: 1

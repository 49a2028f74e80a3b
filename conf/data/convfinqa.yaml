# ConvFinQA, one problem per turn.
mix:
  convfinqa: 1

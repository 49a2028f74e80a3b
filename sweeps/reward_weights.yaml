description: Which weights of Fin-o1's reward give the best dev accuracy, and do they beat the paper's on test?
overrides:
  - reward=fin_o1
search:
  trials: 24
  # The paper's weights (1, 1, 0.1, 1) are the first trial. Weights that cannot matter are held fixed.
  space:
    reward.alpha1: interval(0.25, 4)
    reward.alpha2: interval(0, 2)
    reward.alpha3: interval(0, 1)
    reward.alpha4: interval(0, 2)

# Train nothing: score the model as it is. `finsweep eval` is `finsweep train algo=none`.
name: none

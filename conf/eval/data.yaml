# The test sets that go with the training data.
benchmarks: []

benchmarks: [finqa]

# Your own files: data=own data.sources.own.train=FILE data.sources.own.test=FILE
mix:
  own: 1
sources:
  own:
    train: null
    test: null

# A model answers in one call.
start: null

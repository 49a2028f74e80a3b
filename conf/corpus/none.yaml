# Train on the data as it is.
recipe: none

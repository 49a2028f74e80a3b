# CFLUE knowledge questions, without traces. Non-commercial.
mix:
  cflue: 1

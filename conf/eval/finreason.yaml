# Fin-o1's FinReason.
benchmarks: [finqa, docmath_simplong, docmath_complong, xbrl_math]

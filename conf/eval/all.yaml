# Every published test set of both papers.
benchmarks:
  - finqa
  - convfinqa
  - tatqa
  - docfinqa
  - docmath_simpshort
  - docmath_compshort
  - docmath_simplong
  - docmath_complong
  - bizbench
  - econ_logic_qa
  - xbrl_math
  - cflue
  - compliance
  - math500
  - gpqa_diamond

# Generated customer service dialogues in English and Chinese, labelled by construction.
mix:
  synthetic_dialogues: 1

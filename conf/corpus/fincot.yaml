# Fin-o1's FinCoT. The paper's teacher and verifier are GPT-4o, and its one solver is Llama-3.1-8B-Instruct.
# Three tries are the first answer and two refinements, as in the authors' code.
recipe: fincot

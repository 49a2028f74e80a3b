# DianJin-R1's compliance traces: one agent per condition of a workflow, merged into one trace.
recipe: compliance
workflow: dianjin

# One process per job. With several GPUs, jobs run side by side on one each.
ranks: 1

"""The constants of forecasts. ``benchmarks/perturbation.py`` shows what each step earns."""

N_STEPS = 3  # edges that a change travels along

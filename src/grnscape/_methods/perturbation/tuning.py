"""The constants of forecasts. ``benchmarks/perturbation.py`` shows what each step earns."""

N_STEPS = 2  # edges that a change travels along: longer paths go round loops, and count an effect twice

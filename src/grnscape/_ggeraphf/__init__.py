"""The numerics of GGeraPHF, on arrays alone. Start reading at `model`; `pyro_model` states the same model in Pyro."""

"""Logging, threads, memory, compiling and checks of arguments."""

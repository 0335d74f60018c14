"""Llama models on a CPU, in eight bits, through kernels that numba compiles for the processor at hand."""

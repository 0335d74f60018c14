"""Planners: layouts, the Gaussian prior, the diffusion maths and its network."""

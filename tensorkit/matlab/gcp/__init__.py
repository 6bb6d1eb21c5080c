"""The pieces of `gcp_opt`, in the modules where pyttb keeps them."""

from tensorkit.matlab.gcp import fg_setup, handles, optimizers, samplers

__all__ = ["fg_setup", "handles", "optimizers", "samplers"]

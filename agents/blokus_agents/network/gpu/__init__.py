"""Triton kernels for a `deep` network in bfloat16 on CUDA.

Its layers do little arithmetic, so their time goes to the GPU's memory. Each kernel does a layer's
steps in one pass over it. Triton comes with torch's CUDA builds, and is imported only on use.
"""

"""Triton kernels for CUDA: a `deep` network in bfloat16, and the counts behind its prospects.

The layers do little arithmetic, so their time goes to the GPU's memory. A layer makes two passes
over it in each direction: one for its filters, and one for its mix and activation. Triton comes
with torch's CUDA builds, and is imported only on use.
"""

"""Compiled code for training."""

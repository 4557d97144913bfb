"""The PettingZoo, Gymnasium and batched environments, and their rewards."""

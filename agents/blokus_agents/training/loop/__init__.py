"""What every run gets, whatever its algorithm: configs, a clock, checkpoints, ranks and logs."""

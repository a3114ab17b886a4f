"""The engines that score a fitted model with one feature shuffled."""

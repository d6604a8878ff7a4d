"""What time, place and text say about a pair, as log-likelihood ratios learnt from the log itself."""

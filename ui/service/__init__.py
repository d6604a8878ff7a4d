"""What `serve` needs to run untended: the file of settings, the schedule, the company's login and metrics."""

"""Reading the cloud: the calls, the reads that all owners share, and the poller."""

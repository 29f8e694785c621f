"""Statistics over results. The task is always the sampling unit. No I/O."""

"""From a submission to verdicts: one loop for every benchmark and every judge."""

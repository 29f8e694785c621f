"""What outlasts a process: the judge's replies, the agents' submissions, and finished runs."""

"""Which pictures a job has, and which of them are missing."""

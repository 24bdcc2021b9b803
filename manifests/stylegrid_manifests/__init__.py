"""The record of a run, on disk or S3."""

"""What a root lacks, and what it holds that is out of date."""

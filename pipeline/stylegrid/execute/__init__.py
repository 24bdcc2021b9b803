"""Running a plan: Ray, faults and commits."""

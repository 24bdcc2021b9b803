"""What people look at: sheets, the gallery, scores and benchmarks."""

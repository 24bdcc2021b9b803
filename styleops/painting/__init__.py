"""What we add to the papers, as functions of batches."""

"""Reports on models, styles, specs and machines."""

"""The papers' transforms, one file a method."""

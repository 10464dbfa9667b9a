"""What Compass keeps on disk."""

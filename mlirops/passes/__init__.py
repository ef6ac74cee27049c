"""Named passes, the transform schedules, their tuning numbers, and the pipeline."""

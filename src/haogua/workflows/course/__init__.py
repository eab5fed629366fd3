"""The course: scripts in `chapters/`, run lesson by lesson, and the pages that show them with their results."""

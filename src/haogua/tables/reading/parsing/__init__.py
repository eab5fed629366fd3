"""Inferring each column's type, and parsing its text as numbers, dates, durations or levels."""

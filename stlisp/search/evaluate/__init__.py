"""Runs candidates: splices their code, scores them, and verifies them from source."""

"""Genetic programming over typed trees."""

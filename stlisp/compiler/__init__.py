"""Compiles typed trees to bytecode and templates, specialised by type."""

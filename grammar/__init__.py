"""The Lark grammar, shipped as `stlisp.grammar`."""

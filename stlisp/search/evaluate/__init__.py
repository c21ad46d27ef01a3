"""Running candidates: their code, their scores, and the verifier that has the last word."""

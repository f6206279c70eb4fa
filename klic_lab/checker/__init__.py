"""Reading typed mathematics, and deciding whether formulas agree and derivations hold."""

"""Tests of hypotheses, and the laws of their statistics under the null."""

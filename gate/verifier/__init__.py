"""Proofs about a network, from bounds on its outputs."""

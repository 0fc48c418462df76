"""Tables in, verdict out: metrics, noise, power and `compare`. Nothing here runs a model."""

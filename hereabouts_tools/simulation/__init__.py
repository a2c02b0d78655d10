"""Made-up people and cities, for the demo and the evaluations."""

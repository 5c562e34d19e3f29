"""Protection methods: compositions of shared parts around one optimiser loop."""

"""What talks to the outside: Prefect's server, Ray, storage and the manifest store."""

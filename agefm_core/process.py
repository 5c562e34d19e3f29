"""What a process that protects photos on a CPU should find in its environment when it starts."""

WORKER_ENVIRONMENT = {
    # Threads that spin while they wait are many times slower on a machine with other work.
    "OMP_WAIT_POLICY": "PASSIVE",
    # Batches shrink as faces pass. Keeping each size's kernels, and freed memory, makes a step 30% cheaper.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "8192",
    "LRU_CACHE_CAPACITY": "8192",
    "MALLOC_MMAP_THRESHOLD_": str(1 << 27),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
}

# `prefect deploy --all` registers these with the server that PREFECT_API_URL names.
# Workers run the installed agefm package, so there is nothing to build or pull.
# DEST's lock keeps runs apart. A concurrency_limit would stay taken for good after a reboot during a run,
# since Prefect keeps the slot in its database and the slot's lease in memory.
name: agefm

pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

deployments:
  - name: protect
    description: Protects what is new in `source`. Give `source`, `dest` and any `settings` when you start a run.
    entrypoint: agefm.flows.protect.protect_flow
    work_pool:
      name: agefm

  # The worker's AGEFM_SOURCE, AGEFM_DEST and AGEFM_CONFIG say what these three work on: see docs/schedules.md.
  - name: nightly-protection
    entrypoint: agefm.flows.scheduled.protection
    parameters:
      settings:
        deadline: 8h
    schedules:
      - cron: "0 22 * * *"
        timezone: &zone UTC
    work_pool: &pool
      name: agefm

  - name: nightly-evaluation
    entrypoint: agefm.flows.scheduled.evaluation
    parameters:
      settings:
        queue: true
    schedules:
      - cron: "30 6 * * *"
        timezone: *zone
    work_pool: *pool

  - name: nightly-audit
    entrypoint: agefm.flows.scheduled.audit
    schedules:
      - cron: "30 7 * * *"
        timezone: *zone
    work_pool: *pool
